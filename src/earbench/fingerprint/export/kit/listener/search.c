/* Finding candidates: stored pairs of peaks that look like a pair in the stream.
 *
 * A change of speed moves both pitches alike, so the index sorts its pairs by the interval between
 * them, in cells, and then by the first pitch. One stretch of it thus holds a pair at every speed.
 * No votes are counted. Each pair that fits gives a line, which is checked at once. */

#include "parts.h"

/* These say which pairs an index holds, so hashes.py and index_file.py have them too. */
enum { SHORTEST_GAP = 3, LONGEST_GAP = 32, WIDEST_INTERVAL = 800, INTERVAL_CELL = 16 };
/* A change of speed of 6% moves pitches by this many steps. */
enum { WIDEST_SHIFT = 33 };
/* Two pairs are alike if their gaps differ by at most so many frames, and their tilts by so many
 * levels. */
#define GAP_SLACK 1.8f
enum { TILT_SLACK = 20 };
/* A pair's weakness is the first peak's rank and twice the second's, and so stays below this. */
enum { MOST_WEAKNESS = 84 };

/* A probe is a pair of the stream's peaks, with the likely errors of their pitches. */
typedef struct {
    const earbench_peak *first, *second;
    float first_error, second_error, gap;
} probe;

static int cell_of(int interval) {
    return (interval + PITCH_STEPS + INTERVAL_CELL / 2) / INTERVAL_CELL;
}

static int sort_key(const earbench_index *index, stored_pair pair) {
    int pitch = stored_pitch(index, pair.first);
    return cell_of(stored_pitch(index, pair.second) - pitch) * PITCH_STEPS + pitch;
}

static uint32_t first_pair_from(const earbench_index *index, int key) {
    uint32_t low = 0, high = index->pair_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (sort_key(index, pair_at(index, middle)) < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Pitch is less certain at the bottom, where a bin is many steps wide. */
static float pitch_error(const earbench_listener *listener, const earbench_peak *peak) {
    return 0.7f + 0.3f * STEPS_PER_NEPER / bin_at(listener, (int)peak->pitch);
}

static void try_pair(earbench_listener *listener, const probe *heard, stored_pair pair) {
    const earbench_index *index = &listener->index;
    float first_shift = heard->first->pitch - (float)stored_pitch(index, pair.first);
    float second_shift = heard->second->pitch - (float)stored_pitch(index, pair.second);
    float both_errors = heard->first_error + heard->second_error;
    if (magnitude(first_shift - second_shift) > both_errors ||
        magnitude(first_shift) > WIDEST_SHIFT + both_errors) {
        return;
    }
    int32_t place = stored_place(index, pair.second);
    float gap = (float)(place - stored_place(index, pair.first));
    float rough_speed = 1 + first_shift / STEPS_PER_NEPER;
    int first_gain = heard->first->level - stored_level(index, pair.first);
    int second_gain = heard->second->level - stored_level(index, pair.second);
    int tilt = first_gain - second_gain;
    if (magnitude(gap - heard->gap * rough_speed) > GAP_SLACK || !is_within(tilt, TILT_SLACK)) {
        return;
    }
    float speed = 1;
    if (magnitude(first_shift) > heard->first_error ||
        magnitude(second_shift) > heard->second_error) {
        float shift = first_shift * heard->second_error + second_shift * heard->first_error;
        speed = earbench_exp(shift / both_errors / STEPS_PER_NEPER);
    }
    /* The line runs midway between what the two peaks say. */
    float age = SEARCH_AGE - heard->second->lag + (heard->gap - gap / speed) / 2;
    earbench_line line = {place, age, speed};
    earbench_consider(listener, line, pair, (first_gain + second_gain) / 2);
}

static void look_up(earbench_listener *listener, const probe *heard, float widest_shift) {
    const earbench_index *index = &listener->index;
    float pitch = heard->first->pitch, interval = heard->second->pitch - pitch;
    float error = heard->first_error + heard->second_error;
    int lowest = nearest(clamp(pitch - widest_shift - heard->first_error, 0, PITCH_STEPS - 1));
    int highest = nearest(clamp(pitch + widest_shift + heard->first_error, 0, PITCH_STEPS - 1));
    /* Few pairs have about the right gap, and that is the cheapest thing to test. */
    float gap_error = GAP_SLACK + heard->gap * widest_shift / STEPS_PER_NEPER;
    int32_t shortest = (int32_t)(heard->gap - gap_error) + 1;
    int32_t longest = (int32_t)(heard->gap + gap_error);
    int last_cell = cell_of(nearest(interval + error));
    for (int cell = cell_of(nearest(interval - error)); cell <= last_cell; cell++) {
        uint32_t number = first_pair_from(index, cell * PITCH_STEPS + lowest);
        listener->credit -= BISECTION_COST;
        for (; number < index->pair_count && listener->credit > 0; number++) {
            stored_pair pair = pair_at(index, number);
            int32_t gap = stored_place(index, pair.second) - stored_place(index, pair.first);
            listener->credit -= SKIP_COST;
            if (gap < shortest || gap > longest) {
                continue;
            }
            listener->credit -= PAIR_COST;
            if (sort_key(index, pair) > cell * PITCH_STEPS + highest) {
                break;
            }
            try_pair(listener, heard, pair);
        }
    }
}

/* Look up the pairs that end in one peak. As credit runs short, weak pairs are looked up only at
 * the original speed, and then not at all. */
static void look_up_pairs(earbench_listener *listener, const earbench_peak *second) {
    const earbench_peaks *peaks = &listener->peaks;
    for (const earbench_peak *first = peaks->strong; first < second; first++) {
        float gap = (float)(uint16_t)(second->frame - first->frame) + second->lag - first->lag;
        if (gap < SHORTEST_GAP - 1 || gap > LONGEST_GAP + 1 ||
            magnitude(second->pitch - first->pitch) > WIDEST_INTERVAL) {
            continue;
        }
        /* A track keeps only its strongest peaks, and pairs each with the strongest after it. */
        int32_t weakness = first->rank + 2 * second->rank;
        int32_t thrift = weakness * (MOST_CREDIT / MOST_WEAKNESS);
        if (listener->credit > thrift / 3) {
            probe heard = {first, second, pitch_error(listener, first),
                           pitch_error(listener, second), gap};
            look_up(listener, &heard, listener->credit > thrift ? WIDEST_SHIFT : 0);
        }
    }
}

/* Search for the peaks that have just come of age. */
void earbench_search(earbench_listener *listener) {
    const earbench_peaks *peaks = &listener->peaks;
    listener->credit += CREDIT_PER_FRAME;
    if (listener->credit > MOST_CREDIT) {
        listener->credit = MOST_CREDIT;
    }
    for (int at = 0; at < peaks->strong_count; at++) {
        if (age_of(&peaks->strong[at], (uint16_t)listener->now) == SEARCH_AGE) {
            look_up_pairs(listener, &peaks->strong[at]);
        }
    }
}
