// The listener for JavaScript. A match is an object with the keys of a line
// that `listen` prints.

const PAGE_BYTES = 65536;

export class Listener {
  #module;
  #matches = [];
  #text = "";
  #decoder = new TextDecoder();

  // Make a listener from the bytes of listener.wasm and index.bin. A bad index throws an Error.
  static async create(wasm, index, sampleRate = 16000) {
    const listener = new Listener();
    const page = { write: (_context, at, length) => listener.#read(at, length) };
    const { instance } = await WebAssembly.instantiate(wasm, { page });
    listener.#module = instance.exports;
    listener.#start(new Uint8Array(index), sampleRate);
    return listener;
  }

  // Take an Int16Array of the next samples, and return the matches that they led to.
  hear(samples) {
    const { memory, block, blockSamples, hear } = this.#module;
    const room = new Int16Array(memory.buffer, block(), blockSamples());
    for (let first = 0; first < samples.length; first += room.length) {
      const part = samples.subarray(first, first + room.length);
      room.set(part);
      hear(part.length);
    }
    return this.#matches.splice(0);
  }

  // End the stream, and return its last matches. Further samples start a new stream.
  finish() {
    this.#module.finish();
    return this.#matches.splice(0);
  }

  // Return the match of the track that is playing, or undefined.
  nowPlaying() {
    this.#module.nowPlaying();
    return this.#matches.pop();
  }

  #start(index, sampleRate) {
    const { memory, start } = this.#module;
    const at = memory.grow(Math.ceil(index.length / PAGE_BYTES)) * PAGE_BYTES;
    const bytes = new Uint8Array(memory.buffer);
    bytes.set(index, at);
    const problem = start(at, index.length, sampleRate);
    if (problem) {
      throw new Error(this.#decoder.decode(bytes.subarray(problem, bytes.indexOf(0, problem))));
    }
  }

  #read(at, length) {
    const bytes = new Uint8Array(this.#module.memory.buffer, at, length);
    this.#text += this.#decoder.decode(bytes, { stream: true });
    if (this.#text.endsWith("\n")) {
      this.#matches.push(JSON.parse(this.#text));
      this.#text = "";
    }
  }
}
