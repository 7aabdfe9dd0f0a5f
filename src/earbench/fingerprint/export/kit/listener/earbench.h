/* The earbench listener names the stored recordings that occur in a stream of samples.
 *
 * It uses no heap, no files, no C library and no global state. Open an index, start a listener on
 * it, and give it samples; it calls you back with each match. README.md has an example. */

#ifndef EARBENCH_H
#define EARBENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* This is the version of index.bin that the library reads. */
#define EARBENCH_INDEX_VERSION 1

typedef enum {
    EARBENCH_OK,
    EARBENCH_NOT_AN_INDEX,
    EARBENCH_NEWER_INDEX,
    EARBENCH_DAMAGED_INDEX,
    EARBENCH_BAD_SAMPLE_RATE
} earbench_status;

/* A match is one occurrence of a stored track. Times count from the stream's first sample. */
typedef struct {
    /* Tracks are numbered from 0. The label is the track's name in UTF-8, inside the index. */
    uint32_t track;
    const char *label;
    int64_t start_ms, end_ms;
    /* These give the same stretch in the track's own time. */
    int64_t reference_start_ms, reference_end_ms;
    /* The score weighs the evidence, and grows with the length of the match. */
    float score;
    /* This is 1.05 if the track is played 5% fast. */
    float speed;
    /* An ongoing match may still grow. Its end is only the latest sound that agreed. */
    bool ongoing;
} earbench_match;

/* The match is valid only during the call, which must not give the same listener more samples. */
typedef void earbench_callback(void *context, const earbench_match *match);

typedef void earbench_writer(void *context, const char *text, size_t length);

typedef struct earbench_listener earbench_listener;

/* Check all of an index, and start a stream of 8000 or 16000 samples a second.
 *
 * The index is read in place, so it must stay there unchanged. It needs no alignment, and `size`
 * may exceed its length. After a failure, the listener ignores all samples. `on_match` may be NULL.
 * It gets each occurrence as ongoing when it is recognised, and again about 9 s after its end. */
earbench_status earbench_start(earbench_listener *listener, const void *index, size_t size,
                               uint32_t sample_rate, earbench_callback *on_match, void *context);

/* Take the next mono samples. How they are cut into blocks makes no difference to the matches. */
void earbench_hear(earbench_listener *listener, const int16_t *samples, size_t count);

/* End the stream, and report its last matches, best first. Further samples start a new stream. */
void earbench_finish(earbench_listener *listener);

/* Say whether a track was heard in the last few seconds, and if so describe the best one. */
bool earbench_now_playing(const earbench_listener *listener, earbench_match *match);

/* Return a sentence that says what went wrong, and what to try. */
const char *earbench_explain(earbench_status status);

/* Write a match as one line of JSON, in several pieces. */
void earbench_write_json(const earbench_match *match, earbench_writer *write, void *context);

/* The rest is private. It is here only so that you can allocate an earbench_listener. */

enum {
    EARBENCH_INPUT = 64,
    EARBENCH_WINDOW = 1024,
    EARBENCH_BINS = 478,
    EARBENCH_SPECTRA = 5,
    EARBENCH_MAXIMA = 320,
    EARBENCH_PEAKS = 128,
    EARBENCH_BANDS = 57,
    EARBENCH_HISTORY = 272,
    EARBENCH_ZONES = 8,
    EARBENCH_RECENT = 8,
    EARBENCH_TRAILS = 24
};

typedef struct {
    const uint8_t *tracks, *peaks, *pairs;
    const char *names;
    uint32_t track_count, peak_count, pair_count;
} earbench_index;

typedef struct {
    float cosines[EARBENCH_WINDOW / 2 + 1];
    /* These are rings of the latest samples, at 16 kHz and at 8 kHz. The first is kept twice. */
    int16_t input[2 * EARBENCH_INPUT];
    float samples[EARBENCH_WINDOW];
    uint32_t input_count, sample_count, samples_to_frame;
    float work[EARBENCH_WINDOW];
    /* This is a ring of the latest spectra. */
    float power[EARBENCH_SPECTRA][EARBENCH_BINS];
    int newest;
} earbench_spectrum;

typedef struct {
    /* The peak lies `lag` frames after `frame`, of which only the low bits are kept. */
    float lag, pitch;
    uint16_t frame;
    uint8_t level, rank;
} earbench_peak;

typedef struct {
    earbench_peak maxima[EARBENCH_MAXIMA], strong[EARBENCH_PEAKS];
    int maximum_count, strong_count;
    /* For each bin, this counts down the frames that could still beat a maximum there. */
    uint8_t waiting[EARBENCH_BINS];
} earbench_peaks;

typedef struct {
    uint8_t levels[EARBENCH_BANDS][EARBENCH_HISTORY];
    uint8_t marks[EARBENCH_BANDS][EARBENCH_HISTORY];
    /* Each row is a ring. It holds sound from the age `youngest` until just before `end_age`. */
    int head, youngest, end_age;
} earbench_history;

/* A line says that the track's frame `place` was heard `age` frames ago. */
typedef struct {
    int32_t place;
    float age, speed;
} earbench_line;

typedef struct {
    earbench_line line;
    uint32_t track, next_peak, end_peak;
    /* The best stretch is given in the stream's frames, and in the track's. */
    int64_t start, end;
    int32_t start_place, end_place;
    /* These are the evidence within that stretch, and after it. */
    float score, since_end;
    /* These are the same for likeness, which chooses among the repeats of a passage. */
    float likeness, likeness_since_end;
    /* These say how much louder than the track each zone of pitch is heard. */
    float gains[EARBENCH_ZONES];
    /* These sums steer the line. */
    float pitch_products, pitch_squares, lateness;
    int bearings;
    /* These are the latest peaks that were seen, in half bins. */
    uint16_t recent[EARBENCH_RECENT];
    bool is_announced;
} earbench_trail;

struct earbench_listener {
    earbench_index index;
    earbench_callback *on_match;
    void *context;
    uint32_t sample_rate;
    /* These are the number of the latest frame, and the samples of the stream so far. */
    int64_t now, samples_heard;
    int32_t credit;
    float coarse_bins[32], fine_bins[64];
    earbench_spectrum spectrum;
    earbench_peaks peaks;
    earbench_history history;
    earbench_trail trails[EARBENCH_TRAILS];
    int trail_count;
};

#ifdef __cplusplus
}
#endif

#endif
