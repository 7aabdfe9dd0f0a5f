// Getting 16-bit mono samples at the listener's rate, from a file or from the microphone.

export const SAMPLE_RATE = 16000;

// The resampler's filter reaches this many output samples each way. The listener hears only up to
// 3.7 kHz, so it can be short.
const REACH = 4;

function toInteger(sample) {
  return Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
}

// Decode a whole file, and yield it a second at a time, with the share that is done.
export async function* samplesOfFile(file) {
  const decoder = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const sound = await decoder.decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error(`This browser cannot decode ${file.name}. Try a WAV, MP3, Ogg or FLAC file.`);
  });
  const channels = Array.from({ length: sound.numberOfChannels }, (_, n) => sound.getChannelData(n));
  for (let first = 0; first < sound.length; first += SAMPLE_RATE) {
    const samples = new Int16Array(Math.min(SAMPLE_RATE, sound.length - first));
    for (let at = 0; at < samples.length; at++) {
      const sum = channels.reduce((total, channel) => total + channel[first + at], 0);
      samples[at] = toInteger(sum / channels.length);
    }
    yield [samples, (first + samples.length) / sound.length];
  }
}

// Return a function that resamples one block after another, by a windowed sinc. Firefox cannot
// connect a microphone to a context at another rate than its own, so the browser cannot do this.
export function resampler(rate) {
  const step = rate / SAMPLE_RATE;
  const width = Math.max(step, 1);
  const reach = REACH * width;
  let waiting = new Float32Array(Math.ceil(reach));
  let centre = waiting.length;
  return (block) => {
    const input = new Float32Array(waiting.length + block.length);
    input.set(waiting);
    input.set(block, waiting.length);
    const output = [];
    for (; centre + reach < input.length; centre += step) {
      let sum = 0;
      for (let at = Math.ceil(centre - reach); at <= centre + reach; at++) {
        const angle = (Math.PI * (at - centre)) / width;
        const sinc = angle ? Math.sin(angle) / angle : 1;
        sum += input[at] * sinc * (0.5 + 0.5 * Math.cos(angle / REACH));
      }
      output.push(toInteger(sum / width));
    }
    const used = Math.max(0, Math.floor(centre - reach));
    waiting = input.slice(used);
    centre -= used;
    return Int16Array.from(output);
  };
}

// Call `onSamples` with what the microphone hears, and `onLost` if it goes away. Return a function
// that lets go of it.
export async function openMicrophone(onSamples, onLost) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers give the microphone only to pages on HTTPS or on localhost.");
  }
  // These filters are made for calls, and take music for noise.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone is not available (${error.message}). Allow it, or choose a file.`);
  });
  const context = new AudioContext();
  const close = () => {
    stream.getTracks().forEach((track) => track.stop());
    context.close();
  };
  try {
    await context.audioWorklet.addModule("microphone.js");
    const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const node = new AudioWorkletNode(context, "microphone", mono);
    const resample = resampler(context.sampleRate);
    node.port.onmessage = ({ data }) => onSamples(resample(data));
    context.createMediaStreamSource(stream).connect(node);
    stream.getTracks()[0].onended = onLost;
    return () => {
      node.port.onmessage = null;
      close();
    };
  } catch (error) {
    close();
    throw error;
  }
}
