/* The fuzzing target, for the tests and for benchmarks/listener_fuzz.py. */

#include "fuzz_index.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parts.h"

/* Only the end of the sound is heard anew for each index, since spectra do not depend on it. */
enum { LAST_SAMPLES = 4096 };

static earbench_listener prepared;
static const int16_t *last_samples;

static void read_all(void *context, const char *text, size_t length) {
    (void)context;
    for (size_t at = 0; at < length; at++) {
        (void)((const volatile char *)text)[at];
    }
}

static void on_match(void *context, const earbench_match *match) {
    *(int *)context += !match->ongoing;
    earbench_write_json(match, read_all, NULL);
}

void fuzz_prepare(const int16_t *samples, size_t count) {
    static const char empty[32] = "EBLISTEN\1\0\0\0\x55\x4b\xbb\xec";
    if (earbench_start(&prepared, empty, sizeof empty, 16000, on_match, NULL) != EARBENCH_OK) {
        abort();
    }
    earbench_hear(&prepared, samples, count - LAST_SAMPLES);
    last_samples = samples + count - LAST_SAMPLES;
}

earbench_status fuzz_index(const uint8_t *bytes, size_t size, int *matches) {
    static earbench_listener listener;
    earbench_index index;
    earbench_status status = earbench_open_index(&index, bytes, size);
    if (status == EARBENCH_OK) {
        listener = prepared;
        listener.index = index;
        listener.context = matches;
        earbench_hear(&listener, last_samples, LAST_SAMPLES);
        earbench_close_occurrences(&listener);
    }
    return status;
}

#ifdef WITH_LIBFUZZER
#include <zlib.h>

int LLVMFuzzerInitialize(int *count, char ***words) {
    static int16_t samples[10 * 16000];
    (void)count, (void)words;
    fuzz_prepare(samples, fread(samples, sizeof *samples, sizeof samples / sizeof *samples, stdin));
    return 0;
}

/* Each input is tried as it is and then with a right checksum, which chance would never find. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    int matches = 0;
    if (fuzz_index(bytes, size, &matches) != EARBENCH_OK && size >= 32) {
        uint8_t *copy = memcpy(malloc(size), bytes, size);
        uint64_t length = 32 + (uint64_t)TRACK_BYTES * read_u32(copy + 16) +
                          (uint64_t)PEAK_BYTES * read_u32(copy + 20) +
                          (uint64_t)PAIR_BYTES * read_u32(copy + 24) + read_u32(copy + 28);
        uint32_t checksum =
            (uint32_t)crc32(0, copy + 16, (uInt)(length < size ? length : size) - 16);
        memcpy(copy + 12, &checksum, sizeof checksum);
        fuzz_index(copy, size, &matches);
        free(copy);
    }
    return 0;
}
#endif
