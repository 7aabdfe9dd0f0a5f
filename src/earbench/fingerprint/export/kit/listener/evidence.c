/* Weighing what the history holds where a line says that a stored peak should be.
 *
 * A peak that is seen adds evidence, the more so if it has the level and the pitch that were
 * expected. One that is not seen takes some away. The weights were fitted to tell true lines from
 * the best that chance finds in real music, in noise and in tones. */

#include "parts.h"

/* A level that is off by this much, about 6 dB, does not agree at all. */
#define LEVEL_SLACK 12.0f

/* A glance takes in up to so many peaks, and ends early once their evidence has either value. */
enum { GLANCE_PEAKS = 20 };
#define HOPELESS (-3.0f)
#define PROMISING 2.5f

static float share_of(float value, float whole) {
    return clamp(value / whole, 0, 1);
}

sighting earbench_look_for(earbench_listener *listener, const earbench_line *line, uint32_t peak,
                           int age) {
    listener->credit -= LOOK_COST;
    float bin = bin_at(listener, stored_pitch(&listener->index, peak)) * line->speed;
    return earbench_look(&listener->history, age, bin);
}

/* Weigh a sighting by its surprise alone. */
float earbench_rough_evidence(sighting seen) {
    return seen.surprise ? 0.25f * (float)seen.surprise - 1 : -0.6f;
}

/* Weigh a sighting whose level was only guessed, from the gain of a pair. */
static float glance_evidence(sighting seen, int level) {
    float excess = (float)(seen.level - level);
    if (!seen.surprise) {
        return -0.35f - 0.5f * share_of(-excess, 16);
    }
    return earbench_rough_evidence(seen) + 0.4f - share_of(magnitude(excess), 16);
}

/* Glance at the peaks around a pair. Nearly all candidates fail here, after a few of them. */
bool earbench_is_promising(earbench_listener *listener, const earbench_line *line,
                           const stored_track *track, stored_pair pair, int gain) {
    uint32_t end = pair.second + 1;
    while (end < track->end_peak && end <= pair.second + GLANCE_PEAKS / 2 &&
           earbench_holds(&listener->history, expected_age(listener, line, end))) {
        end++;
    }
    uint32_t first =
        end - track->first_peak > GLANCE_PEAKS ? end - GLANCE_PEAKS : track->first_peak;
    float sum = 0;
    while (end > first && sum > HOPELESS && sum < PROMISING) {
        uint32_t peak = --end;
        int age = expected_age(listener, line, peak);
        if (!earbench_holds(&listener->history, age)) {
            break;
        }
        if (peak != pair.first && peak != pair.second) {
            int level = stored_level(&listener->index, peak) + gain;
            sum += glance_evidence(earbench_look_for(listener, line, peak, age), level);
        }
    }
    return sum >= PROMISING;
}

/* Rate how well a sighting fits a peak that is expected at a level. */
static float agreement(sighting seen, float level) {
    float excess = (float)seen.level - level;
    if (!seen.surprise) {
        /* A louder sound may hide a peak, but nothing explains one that is simply absent. */
        return -0.2f - 0.2f * share_of(-excess, LEVEL_SLACK);
    }
    float weight = 2.2f + 0.04f * (float)seen.surprise - 1.5f * seen.error * seen.error -
                   2.2f * share_of(magnitude(excess), LEVEL_SLACK);
    /* However well it fits, a peak that is nearly always there proves nothing. */
    return clamp(weight, -1, 0.4f * (float)(seen.surprise - 4));
}

/* Return what a peak would earn on average at wrong times. Among beating tones that is a lot. */
static float chance_agreement(earbench_listener *listener, const earbench_line *line, uint32_t peak,
                              int age, float level) {
    enum { SPAN = EARBENCH_HISTORY - RATED_AGE, NEAREST = 10, STRIDE = 29 };
    float sum = 0;
    int count = 0;
    /* The offsets change from peak to peak, so that they cannot fall in with a rhythm. */
    for (int offset = NEAREST + (int)(peak * 7 % 16); offset < SPAN - NEAREST; offset += STRIDE) {
        int wrong_age = RATED_AGE + (age - RATED_AGE + offset) % SPAN;
        if (earbench_holds(&listener->history, wrong_age)) {
            float weight = agreement(earbench_look_for(listener, line, peak, wrong_age), level);
            sum += weight > 0 ? weight : 0;
            count++;
        }
    }
    return sum / (float)(count + 1);
}

/* Rate from 0 to 1 how well two bands nearby have the expected level too, as they do in a noise. */
static float flatness(earbench_listener *listener, int age, float bin, float level) {
    enum { ASIDE = 12 };
    float bins[] = {bin + ASIDE, bin - ASIDE < LOWEST_BIN + 1 ? bin + 2 * ASIDE : bin - ASIDE};
    float misfit = 0;
    for (int side = 0; side < 2; side++) {
        float other = (float)earbench_look(&listener->history, age, bins[side]).level;
        misfit += share_of(magnitude(other - level), LEVEL_SLACK);
        listener->credit -= LOOK_COST;
    }
    return 1 - misfit / 2;
}

/* Count those of a trail's latest peaks that were at about a bin, and add this one to them. */
static int count_repeats(earbench_trail *trail, float bin) {
    int repeats = 0, half_bins = nearest(2 * bin);
    for (int at = EARBENCH_RECENT - 1; at >= 0; at--) {
        repeats += is_within(trail->recent[at] - half_bins, 2);
        trail->recent[at] = at ? trail->recent[at - 1] : (uint16_t)half_bins;
    }
    return repeats;
}

/* Weigh a sighting in full, and learn from it how loud that part of the spectrum is played. */
weighing earbench_weigh(earbench_listener *listener, earbench_trail *trail, uint32_t peak, int age,
                        sighting seen) {
    float *gain =
        &trail->gains[stored_pitch(&listener->index, peak) / (PITCH_STEPS / EARBENCH_ZONES)];
    float level = (float)stored_level(&listener->index, peak) + *gain;
    float weight =
        agreement(seen, level) - 2 * chance_agreement(listener, &trail->line, peak, age, level);
    if (seen.surprise) {
        weight -= 0.7f * flatness(listener, age, seen.bin, level);
        /* Two drums at one tempo agree again and again, so a repeated pitch counts for less. */
        weight -= 0.6f * share_of((float)count_repeats(trail, seen.bin), 3);
        *gain += 0.3f * ((float)seen.level - level);
    }
    /* Chance has many more tries at other speeds. */
    if (weight > 0 && magnitude(trail->line.speed - 1) > 0.004f) {
        weight *= 0.65f;
    }
    float misfit =
        seen.error * seen.error + share_of(magnitude((float)seen.level - level), LEVEL_SLACK);
    weighing result = {weight, (seen.surprise ? 1 - misfit / 2 : -0.3f) + 0.1f * weight};
    return result;
}
