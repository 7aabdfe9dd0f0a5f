// This runs on the browser's audio thread, and passes the microphone's samples to the page.

const BLOCK_SAMPLES = 4096;

class Microphone extends AudioWorkletProcessor {
  #block = new Float32Array(BLOCK_SAMPLES);
  #used = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.#block[this.#used++] = sample;
      if (this.#used === BLOCK_SAMPLES) {
        this.port.postMessage(this.#block);
        this.#used = 0;
      }
    }
    return true;
  }
}

registerProcessor("microphone", Microphone);
