/* Drives the library in ways that `listen` does not. The samples come from standard input.
 *
 *   driver peaks INDEX RATE        prints the time, pitch and level of each peak
 *   driver blocks INDEX SIZE...    hears the stream once for each size of block, with one listener
 *   driver late INDEX FRAMES       hears it as if the stream had already lasted so many frames
 *   driver playing INDEX           prints what is playing after each second
 *   driver fuzz FILE...            prints the status and the matches of fuzz_index.c for each file
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz_index.h"
#include "parts.h"

static earbench_listener listener;
static int16_t samples[60 * 16000];
static size_t sample_count;

static void print(void *context, const char *text, size_t length) {
    fwrite(text, 1, length, context);
}

static void on_match(void *context, const earbench_match *match) {
    if (!match->ongoing) {
        earbench_write_json(match, print, context);
    }
}

/* Read a file to an odd address, with nothing after it that may be read. */
static uint8_t *read_file(const char *name, size_t *size) {
    FILE *file = fopen(name, "rb");
    fseek(file, 0, SEEK_END);
    *size = (size_t)ftell(file);
    rewind(file);
    uint8_t *bytes = (uint8_t *)malloc(*size + 1) + 1;
    *size = fread(bytes, 1, *size, file);
    fclose(file);
    return bytes;
}

static void start(const char *name, uint32_t rate, earbench_callback *callback) {
    size_t size;
    const uint8_t *index = read_file(name, &size);
    earbench_status status = earbench_start(&listener, index, size, rate, callback, stdout);
    if (status != EARBENCH_OK) {
        puts(earbench_explain(status));
    }
}

static void hear(size_t block, void (*after_each)(void)) {
    for (size_t at = 0; at < sample_count; at += block) {
        earbench_hear(&listener, samples + at,
                      block < sample_count - at ? block : sample_count - at);
        if (after_each) {
            after_each();
        }
    }
    earbench_finish(&listener);
}

static void print_peaks(void) {
    static int64_t printed = -2;
    for (int at = 0; listener.now != printed && at < listener.peaks.strong_count; at++) {
        const earbench_peak *peak = &listener.peaks.strong[at];
        if (age_of(peak, (uint16_t)listener.now) == SEARCH_AGE) {
            printf("%f %f %d\n", peak->frame + (double)peak->lag, (double)peak->pitch, peak->level);
        }
    }
    printed = listener.now;
}

static void print_playing(void) {
    earbench_match match;
    printf("%d\n", earbench_now_playing(&listener, &match) ? (int)match.track : -1);
}

int main(int count, char **words) {
    sample_count = fread(samples, sizeof *samples, sizeof samples / sizeof *samples, stdin);
    if (!strcmp(words[1], "peaks")) {
        start(words[2], (uint32_t)atoi(words[3]), NULL);
        hear(64, print_peaks);
    } else if (!strcmp(words[1], "blocks")) {
        start(words[2], 16000, on_match);
        for (int at = 3; at < count; at++) {
            hear((size_t)atoi(words[at]), NULL);
        }
    } else if (!strcmp(words[1], "late")) {
        start(words[2], 16000, on_match);
        listener.now += atoll(words[3]);
        listener.samples_heard += atoll(words[3]) * 2 * HOP;
        hear(1000, NULL);
    } else if (!strcmp(words[1], "playing")) {
        start(words[2], 16000, NULL);
        hear(16000, print_playing);
    } else {
        fuzz_prepare(samples, sample_count);
        for (int at = 2; at < count; at++) {
            size_t size;
            uint8_t *bytes = read_file(words[at], &size);
            int matches = 0;
            earbench_status status = fuzz_index(bytes, size, &matches);
            printf("%d %d\n", (int)status, matches);
            free(bytes - 1);
        }
    }
    return 0;
}
