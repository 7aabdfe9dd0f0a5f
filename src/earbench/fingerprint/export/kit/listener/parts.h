/* What the library's own files share. A program includes only earbench.h.
 *
 * Sound passes through spectrum.c, then peaks.c and history.c. search.c looks pairs of peaks up in
 * the index, evidence.c checks each candidate against the history, trails.c follows the good ones,
 * and occurrences.c reports them.
 *
 * Time is counted in frames of 32 ms. A frame of a stored track is called a place, and an age says
 * how many frames ago something was heard. A pitch is in steps of 3.125 cents above bin 12, and a
 * level is about half a decibel. All arithmetic is +, -, * and / on integers and single floats, so
 * that every machine gets the same bits. */

#ifndef EARBENCH_PARTS_H
#define EARBENCH_PARTS_H

#include "earbench.h"

enum {
    HOP = 256,
    FRAME_MS = 32,
    LOWEST_BIN = 12,
    HIGHEST_BIN = 468,
    PITCH_STEPS = 2048,
    /* A frame can be compared with a track once it has this age. */
    RATED_AGE = 32,
    /* A peak is looked up at this age, so that there is sound on both sides to check it by. */
    SEARCH_AGE = 48
};

/* The search pays for its work from a credit, so that no sound and no index can make it fall
 * behind. The unit is roughly one instruction of a Cortex-M4. */
enum {
    CREDIT_PER_FRAME = 230000,
    MOST_CREDIT = 8 * CREDIT_PER_FRAME,
    BISECTION_COST = 650,
    SKIP_COST = 24,
    PAIR_COST = 90,
    CANDIDATE_COST = 200,
    LOOK_COST = 170
};

/* There are 384 steps in an octave, and so this many in a factor of e. */
#define STEPS_PER_NEPER 553.9949f

static inline float magnitude(float value) {
    return value < 0 ? -value : value;
}

static inline float clamp(float value, float low, float high) {
    return value < low ? low : value > high ? high : value;
}

static inline bool is_within(int value, int reach) {
    return value >= -reach && value <= reach;
}

static inline int32_t nearest(float value) {
    return (int32_t)(value < 0 ? value - 0.5f : value + 0.5f);
}

/* Return the bin of the spectrum at a stored pitch. */
static inline float bin_at(const earbench_listener *listener, int pitch) {
    return listener->coarse_bins[pitch >> 6] * listener->fine_bins[pitch & 63];
}

/* maths.c */

float earbench_log(float value);
float earbench_exp(float value);
float earbench_cos(float angle);

/* index.c */

enum { TRACK_BYTES = 12, PEAK_BYTES = 6, PAIR_BYTES = 4 };

static inline uint32_t read_u32(const uint8_t *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline int32_t stored_place(const earbench_index *index, uint32_t peak) {
    return (int32_t)(read_u32(index->peaks + PEAK_BYTES * peak) & 0xFFFFFF);
}

static inline int stored_level(const earbench_index *index, uint32_t peak) {
    return index->peaks[PEAK_BYTES * peak + 3];
}

static inline int stored_pitch(const earbench_index *index, uint32_t peak) {
    const uint8_t *at = index->peaks + PEAK_BYTES * peak + 4;
    return at[0] | at[1] << 8;
}

typedef struct {
    uint32_t first, second;
} stored_pair;

static inline stored_pair pair_at(const earbench_index *index, uint32_t number) {
    uint32_t word = read_u32(index->pairs + PAIR_BYTES * number);
    stored_pair pair = {word & 0xFFFFFF, (word & 0xFFFFFF) + (word >> 24)};
    return pair;
}

typedef struct {
    uint32_t number, first_peak, end_peak, duration_ms;
    const char *name;
} stored_track;

earbench_status earbench_open_index(earbench_index *index, const uint8_t *bytes, size_t size);
stored_track earbench_track(const earbench_index *index, uint32_t number);
stored_track earbench_track_of_peak(const earbench_index *index, uint32_t peak);

/* spectrum.c */

void earbench_reset_spectrum(earbench_spectrum *spectrum, uint32_t sample_rate);
size_t earbench_take_samples(earbench_spectrum *spectrum, uint32_t sample_rate,
                             const int16_t *samples, size_t count);
void earbench_transform(earbench_spectrum *spectrum);
int earbench_level(float power);
float earbench_vertex(float before, float top, float after);

static inline const float *power_at(const earbench_spectrum *spectrum, int age) {
    return spectrum->power[(spectrum->newest + EARBENCH_SPECTRA - age) % EARBENCH_SPECTRA];
}

/* peaks.c */

void earbench_find_peaks(earbench_peaks *peaks, const earbench_spectrum *spectrum, uint16_t now,
                         bool is_sound);

static inline int age_of(const earbench_peak *peak, uint16_t now) {
    return (uint16_t)(now - peak->frame);
}

/* history.c */

/* A sighting is what the history holds where a stored peak is expected. */
typedef struct {
    /* This is 0 if no peak is there. Otherwise it is up to 12, the more seldom one as loud is. */
    int surprise;
    /* These describe the loudest peak nearby, even if that is another one. */
    int level;
    float bin;
    /* This is how far that is from the expected bin. Beyond -1 and 1 it is another peak. */
    float error;
} sighting;

void earbench_remember(earbench_history *history, const float *power);
sighting earbench_look(const earbench_history *history, int age, float bin);

/* Say whether the frame of an age is sound that can be compared with a track. */
static inline bool earbench_holds(const earbench_history *history, int age) {
    return age >= RATED_AGE && age >= history->youngest && age < history->end_age;
}

/* search.c */

void earbench_search(earbench_listener *listener);

/* evidence.c */

/* An occurrence needs this score. Chance seldom reaches 9, in hours of music against hours stored.
 */
#define MIN_SCORE 12.0f

/* Evidence says whether the sound is the track at all, so it favours peaks that chance would not
 * have. Likeness says which place in the track fits best, and there every peak counts alike. */
typedef struct {
    float evidence, likeness;
} weighing;

static inline float age_at(const earbench_line *line, int32_t place) {
    return line->age - (float)(place - line->place) / line->speed;
}

static inline int expected_age(const earbench_listener *listener, const earbench_line *line,
                               uint32_t peak) {
    return nearest(age_at(line, stored_place(&listener->index, peak)));
}

sighting earbench_look_for(earbench_listener *listener, const earbench_line *line, uint32_t peak,
                           int age);
bool earbench_is_promising(earbench_listener *listener, const earbench_line *line,
                           const stored_track *track, stored_pair pair, int gain);
float earbench_rough_evidence(sighting seen);
weighing earbench_weigh(earbench_listener *listener, earbench_trail *trail, uint32_t peak, int age,
                        sighting seen);

/* trails.c */

static inline void forget_stretch(earbench_trail *trail) {
    trail->score = trail->since_end = trail->likeness = trail->likeness_since_end = 0;
    trail->start = trail->end;
}

void earbench_start_trail(earbench_listener *listener, earbench_trail *trail, earbench_line line,
                          const stored_track *track, uint32_t peak);
void earbench_follow(earbench_listener *listener, earbench_trail *trail);

/* occurrences.c */

void earbench_consider(earbench_listener *listener, earbench_line line, stored_pair pair, int gain);
void earbench_update_occurrences(earbench_listener *listener);
void earbench_close_occurrences(earbench_listener *listener);

#endif
