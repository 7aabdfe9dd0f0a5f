/* The last nine seconds of the spectrum, in two bytes for each frame and each band of 8 bins.
 *
 * A cell describes its band's loudest peak: its level, its position in half bins, and its surprise.
 * Surprise says how seldom, within a second on either side, the band has a peak at that position
 * that is as loud. A new note is surprising, and a drone is not, so surprise measures how much it
 * proves that a stored track has a peak there too. */

#include "parts.h"

enum { BAND_BINS = 8, POSITIONS = 2 * BAND_BINS, FIRST_BIN = LOWEST_BIN + 1 };
/* A mark holds the position in its low four bits, and the surprise in the others. */
enum { SURPRISE_SHIFT = 4 };
/* A peak is as loud as another if it is at most so many levels below it. */
enum { AS_LOUD = 1 };

static int column(const earbench_history *history, int age) {
    int at = history->head - age;
    return at < 0 ? at + EARBENCH_HISTORY : at;
}

static void store_frame(earbench_history *history, const float *power) {
    for (int band = 0; band < EARBENCH_BANDS; band++) {
        int first = FIRST_BIN + band * BAND_BINS, top = 0;
        for (int bin = first; bin < first + BAND_BINS; bin++) {
            /* Bin 0 is always silent. */
            if (power[bin] > power[top] && power[bin] > power[bin - 1] &&
                power[bin] >= power[bin + 1]) {
                top = bin;
            }
        }
        int level = earbench_level(power[top ? top : first + BAND_BINS / 2]), mark = 0;
        if (top && level > 1) {
            float shift = earbench_vertex(power[top - 1], power[top], power[top + 1]);
            float position = clamp(2 * ((float)(top - first) + shift) + 1, 0, POSITIONS - 1);
            mark = (int)position | 1 << SURPRISE_SHIFT;
        }
        history->levels[band][history->head] = (uint8_t)level;
        history->marks[band][history->head] = (uint8_t)mark;
    }
}

/* Count the frames, up to an age, in which a band has a peak near a position and at least so loud.
 */
static int count_alike(const earbench_history *history, int end_age, int band, int position,
                       int level) {
    if (band < 0 || band >= EARBENCH_BANDS) {
        return 0;
    }
    const uint8_t *levels = history->levels[band], *marks = history->marks[band];
    int count = 0;
    for (int age = history->youngest; age < end_age; age++) {
        int at = column(history, age);
        if (levels[at] >= level) {
            count += marks[at] && is_within(marks[at] % POSITIONS - position, 1);
        }
    }
    return count;
}

/* Give its surprise to each peak of the frame that now has enough sound on both sides. */
static void rate_frame(earbench_history *history) {
    int end_age = history->end_age <= 2 * RATED_AGE ? history->end_age : 2 * RATED_AGE + 1;
    int rated = column(history, RATED_AGE);
    for (int band = 0; band < EARBENCH_BANDS; band++) {
        int mark = history->marks[band][rated], position = mark % POSITIONS;
        if (!mark) {
            continue;
        }
        int level = history->levels[band][rated] - AS_LOUD;
        int alike = count_alike(history, end_age, band, position, level);
        if (position == 0 || position == POSITIONS - 1) {
            int side = position ? 1 : -1;
            alike += count_alike(history, end_age, band + side, position - side * POSITIONS, level);
        }
        float share = (float)(alike + 1) / (float)(end_age - history->youngest + 2);
        int surprise = nearest(clamp(1.5f - 3 * earbench_log(share), 1, 12));
        history->marks[band][rated] = (uint8_t)(position | surprise << SURPRISE_SHIFT);
    }
}

/* Add a frame. `power` is NULL after the end of the stream, when the history only grows older. */
void earbench_remember(earbench_history *history, const float *power) {
    history->head = (history->head + 1) % EARBENCH_HISTORY;
    history->end_age += history->end_age < EARBENCH_HISTORY;
    if (power) {
        store_frame(history, power);
    } else {
        history->youngest++;
    }
    if (earbench_holds(history, RATED_AGE)) {
        rate_frame(history);
    }
}

static sighting sighting_in(const earbench_history *history, int band, int at, float bin) {
    int mark = history->marks[band][at];
    sighting seen = {mark >> SURPRISE_SHIFT, history->levels[band][at],
                     FIRST_BIN - 0.25f + (float)(band * POSITIONS + mark % POSITIONS) / 2, 0};
    /* Stored pitches are coarser at the top. */
    seen.error = (seen.bin - bin) / (0.65f + 0.001f * bin);
    if (magnitude(seen.error) > 1) {
        seen.surprise = 0;
    }
    return seen;
}

/* Look for a peak at a bin, in a frame that the history holds. */
sighting earbench_look(const earbench_history *history, int age, float bin) {
    float position = bin - (FIRST_BIN - 0.5f);
    int at = column(history, age), whole = (int)clamp(position, 0, EARBENCH_BANDS * BAND_BINS - 1);
    int band = whole / BAND_BINS, within = whole % BAND_BINS;
    sighting seen = sighting_in(history, band, at, bin);
    int neighbour = within == 0 ? band - 1 : within == BAND_BINS - 1 ? band + 1 : -1;
    if (!seen.surprise && neighbour >= 0 && neighbour < EARBENCH_BANDS) {
        sighting other = sighting_in(history, neighbour, at, bin);
        return other.surprise ? other : seen;
    }
    return seen;
}
