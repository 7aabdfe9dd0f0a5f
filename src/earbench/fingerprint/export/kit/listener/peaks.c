/* Finding a stream's peaks, which are those that earbench finds in a query.
 *
 * A maximum is the loudest point within 8 bins and 3 frames. A peak is a maximum that is among the
 * 28 loudest within 16 frames on either side. */

#include "parts.h"

enum { BIN_REACH = 8, FRAME_REACH = 3, RIVAL_FRAMES = 16, PEAKS_PER_SECOND = 28 };
/* A maximum's last rival is known at this age, and search.c has finished with it by the second. */
enum { SETTLED_AGE = FRAME_REACH + RIVAL_FRAMES, LAST_USEFUL_AGE = SEARCH_AGE + 40 };

/* Each frame counts for a tenth of a decibel less than the last, so a steady tone has one peak. */
static const float DECAY[FRAME_REACH + 1] = {1, 1.0242903f, 1.0491707f, 1.0746553f};

static bool is_beaten(const float *power, int bin, float height) {
    /* The nearest bins come first, since they are the likeliest to be louder. */
    for (int reach = 0; reach <= BIN_REACH; reach++) {
        if (power[bin - reach] > height || power[bin + reach] > height) {
            return true;
        }
    }
    return false;
}

static bool is_highest_so_far(const earbench_spectrum *spectrum, int bin) {
    float height = power_at(spectrum, 0)[bin];
    for (int age = 0; age <= FRAME_REACH; age++) {
        if (is_beaten(power_at(spectrum, age), bin, height / DECAY[age])) {
            return false;
        }
    }
    return true;
}

/* Add a maximum that has just outlasted its rivals in time, and rank it against the others. */
static void add_maximum(earbench_peaks *peaks, const earbench_spectrum *spectrum, int bin,
                        uint16_t now) {
    const float *power = power_at(spectrum, FRAME_REACH);
    int level = earbench_level(power[bin]);
    if (level <= 1 || peaks->maximum_count == EARBENCH_MAXIMA) {
        return;
    }
    float before = power_at(spectrum, FRAME_REACH + 1)[bin] * DECAY[1];
    float after = power_at(spectrum, FRAME_REACH - 1)[bin] / DECAY[1];
    float exact_bin = (float)bin + earbench_vertex(power[bin - 1], power[bin], power[bin + 1]);
    earbench_peak new_one = {clamp(earbench_vertex(before, power[bin], after), -0.49f, 0.49f),
                             STEPS_PER_NEPER * earbench_log(exact_bin / LOWEST_BIN),
                             (uint16_t)(now - FRAME_REACH), (uint8_t)level, 0};
    for (int at = 0; at < peaks->maximum_count; at++) {
        earbench_peak *other = &peaks->maxima[at];
        /* Of equals the earlier wins, or a steady sound would keep all its peaks. */
        bool is_earlier = other->frame != new_one.frame || other->lag <= new_one.lag;
        bool is_stronger = other->level > level || (other->level == level && is_earlier);
        earbench_peak *weaker = is_stronger ? &new_one : other;
        if (weaker->rank < PEAKS_PER_SECOND) {
            weaker->rank++;
        }
    }
    peaks->maxima[peaks->maximum_count++] = new_one;
}

/* Remove the first peaks of a list, as far as they have a given age. Return how many are left. */
static int drop_old(earbench_peak *list, int count, int age, uint16_t now) {
    int old = 0;
    while (old < count && age_of(&list[old], now) >= age) {
        old++;
    }
    for (int at = old; old && at < count; at++) {
        list[at - old] = list[at];
    }
    return count - old;
}

static void settle(earbench_peaks *peaks, uint16_t now) {
    peaks->strong_count = drop_old(peaks->strong, peaks->strong_count, LAST_USEFUL_AGE, now);
    for (int at = 0; at < peaks->maximum_count; at++) {
        const earbench_peak *maximum = &peaks->maxima[at];
        if (age_of(maximum, now) < SETTLED_AGE) {
            break;
        }
        if (maximum->rank < PEAKS_PER_SECOND && peaks->strong_count < EARBENCH_PEAKS) {
            peaks->strong[peaks->strong_count++] = *maximum;
        }
    }
    peaks->maximum_count = drop_old(peaks->maxima, peaks->maximum_count, SETTLED_AGE, now);
}

/* Take in the newest spectrum. One that lies outside the stream is only a rival to others. */
void earbench_find_peaks(earbench_peaks *peaks, const earbench_spectrum *spectrum, uint16_t now,
                         bool is_sound) {
    const float *power = power_at(spectrum, 0);
    for (int bin = LOWEST_BIN + 1; bin <= HIGHEST_BIN; bin++) {
        if (peaks->waiting[bin]) {
            int age = FRAME_REACH - --peaks->waiting[bin];
            if (is_beaten(power, bin, power_at(spectrum, age)[bin] * DECAY[age])) {
                peaks->waiting[bin] = 0;
            } else if (age == FRAME_REACH) {
                add_maximum(peaks, spectrum, bin, now);
            }
        }
        bool is_top = power[bin] > power[bin - 1] && power[bin] >= power[bin + 1];
        if (is_sound && is_top && is_highest_so_far(spectrum, bin)) {
            peaks->waiting[bin] = FRAME_REACH;
        }
    }
    settle(peaks, now);
}
