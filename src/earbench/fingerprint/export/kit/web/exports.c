/* What the WebAssembly module offers to listener.js. Matches go back to it as lines of JSON. */

#include "../listener/earbench.h"

#define EXPORT(name) __attribute__((export_name(name)))

enum { BLOCK_SAMPLES = 4096 };

__attribute__((import_module("page"), import_name("write"))) extern earbench_writer write_to_page;

static earbench_listener listener;
static int16_t samples[BLOCK_SAMPLES];

static void on_match(void *context, const earbench_match *match) {
    earbench_write_json(match, write_to_page, context);
}

/* Return NULL, or else a sentence that says what is wrong. */
EXPORT("start") const char *start(const void *index, size_t size, uint32_t sample_rate) {
    earbench_status status = earbench_start(&listener, index, size, sample_rate, on_match, NULL);
    return status == EARBENCH_OK ? NULL : earbench_explain(status);
}

EXPORT("block") int16_t *block(void) {
    return samples;
}

EXPORT("blockSamples") size_t block_samples(void) {
    return BLOCK_SAMPLES;
}

EXPORT("hear") void hear(size_t count) {
    earbench_hear(&listener, samples, count);
}

EXPORT("finish") void finish(void) {
    earbench_finish(&listener);
}

/* Write the match of the track that is playing, if one is. */
EXPORT("nowPlaying") void now_playing(void) {
    earbench_match match;
    if (earbench_now_playing(&listener, &match)) {
        on_match(NULL, &match);
    }
}
