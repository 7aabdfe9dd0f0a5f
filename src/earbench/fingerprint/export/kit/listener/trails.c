/* Fitting a line to the stream, and following it.
 *
 * A trail is a line, with the stretch of it that has the most evidence. It starts at the oldest
 * sound in the history, catches up, and then moves on with the stream. Its line is steered all the
 * while, since no two clocks agree for long. */

#include "parts.h"

/* A new line is fitted to so many peaks on each side, first to the few and then to the many. */
enum { FEW_PEAKS = 16, MANY_PEAKS = 48, ALL_PEAKS = 200 };
/* A line whose rough evidence is below this after fitting is given up. */
#define LOST (-8.0f)
/* A line that is being followed is steered after so many peaks. */
enum { STEERING_PEAKS = 24 };

/* Note what one peak says about the line's speed, and about whether the line is early or late. */
static void take_bearing(earbench_listener *listener, earbench_trail *trail, uint32_t peak, int age,
                         sighting seen) {
    const earbench_history *history = &listener->history;
    if (earbench_rough_evidence(seen) > 0) {
        float bin = bin_at(listener, stored_pitch(&listener->index, peak));
        trail->pitch_products += bin * seen.bin;
        trail->pitch_squares += bin * bin;
    }
    if (earbench_holds(history, age + 1) && earbench_holds(history, age - 1)) {
        trail->lateness +=
            earbench_rough_evidence(earbench_look_for(listener, &trail->line, peak, age - 1)) -
            earbench_rough_evidence(earbench_look_for(listener, &trail->line, peak, age + 1));
        trail->bearings++;
    }
}

/* Correct the line by the bearings. A change of speed that they cannot prove is taken as none. */
static void steer(earbench_trail *trail) {
    if (trail->pitch_squares > 0) {
        /* The least squares of the seen bins against the stored ones give the speed. */
        float change = trail->pitch_products / trail->pitch_squares - 1;
        bool is_proven = change * change > 0.0005f * 0.0005f + 0.7f / trail->pitch_squares;
        trail->line.speed = is_proven ? 1 + clamp(change, -0.1f, 0.1f) : 1;
    }
    trail->line.age -= clamp(trail->lateness / (float)(trail->bearings + 8), -1, 1);
    trail->lateness = 0;
    trail->bearings = 0;
}

/* Return the first peak that a line puts within the history, and at most `reach` before another. */
static uint32_t earliest_peak(const earbench_listener *listener, const earbench_line *line,
                              const stored_track *track, uint32_t peak, uint32_t reach) {
    for (; reach && peak > track->first_peak; reach--, peak--) {
        if (expected_age(listener, line, peak - 1) >= listener->history.end_age) {
            break;
        }
    }
    return peak;
}

/* Fit the line and the gain to the peaks within `reach` of one. Return their rough evidence. */
static float fit(earbench_listener *listener, earbench_trail *trail, const stored_track *track,
                 uint32_t centre, uint32_t reach) {
    float sum = 0, gains = 0, weights = 1e-3f;
    trail->pitch_products = trail->pitch_squares = 0;
    uint32_t peak = earliest_peak(listener, &trail->line, track, centre, reach);
    for (; peak < track->end_peak && peak < centre + reach; peak++) {
        int age = expected_age(listener, &trail->line, peak);
        if (!earbench_holds(&listener->history, age)) {
            break;
        }
        sighting seen = earbench_look_for(listener, &trail->line, peak, age);
        take_bearing(listener, trail, peak, age, seen);
        sum += earbench_rough_evidence(seen);
        float weight = (float)(seen.surprise * seen.surprise);
        gains += weight * (float)(seen.level - stored_level(&listener->index, peak));
        weights += weight;
    }
    for (int zone = 0; zone < EARBENCH_ZONES; zone++) {
        trail->gains[zone] = gains / weights;
    }
    steer(trail);
    return sum;
}

/* Add one peak's evidence. The trail's end moves on whenever that makes up for all since then. */
static void extend(earbench_listener *listener, earbench_trail *trail, uint32_t peak, int age,
                   weighing weight) {
    trail->since_end += weight.evidence;
    trail->likeness_since_end += weight.likeness;
    if (trail->since_end > 0) {
        trail->end = listener->now - age;
        trail->end_place = stored_place(&listener->index, peak);
        if (trail->score == 0) {
            trail->start = trail->end;
            trail->start_place = trail->end_place;
        }
        trail->score += trail->since_end;
        trail->likeness += trail->likeness_since_end;
        trail->since_end = trail->likeness_since_end = 0;
    } else if (trail->score < MIN_SCORE && trail->score + trail->since_end < 0) {
        forget_stretch(trail);
    } else if (trail->since_end < -MIN_SCORE) {
        /* However long an interruption was, a fresh match makes up for it. */
        trail->since_end = -MIN_SCORE;
    }
}

/* Weigh the peaks that have come due. While catching up with the history, the line is kept. */
static void advance(earbench_listener *listener, earbench_trail *trail, bool may_steer) {
    for (; trail->next_peak < trail->end_peak; trail->next_peak++) {
        uint32_t peak = trail->next_peak;
        int age = expected_age(listener, &trail->line, peak);
        if (age <= RATED_AGE) {
            break;
        }
        if (!earbench_holds(&listener->history, age)) {
            continue;
        }
        sighting seen = earbench_look_for(listener, &trail->line, peak, age);
        extend(listener, trail, peak, age, earbench_weigh(listener, trail, peak, age, seen));
        if (may_steer) {
            take_bearing(listener, trail, peak, age, seen);
        }
        if (trail->bearings >= STEERING_PEAKS) {
            /* The line turns about this peak, and older bearings of its speed fade. */
            int32_t place = stored_place(&listener->index, peak);
            trail->line.age = age_at(&trail->line, place);
            trail->line.place = place;
            steer(trail);
            trail->pitch_products *= 0.8f;
            trail->pitch_squares *= 0.8f;
        }
    }
}

/* Fit a line that passes near a stored peak, and follow it from the start of the history. */
void earbench_start_trail(earbench_listener *listener, earbench_trail *trail, earbench_line line,
                          const stored_track *track, uint32_t peak) {
    *trail = (earbench_trail){.line = line, .track = track->number, .end_peak = track->end_peak};
    fit(listener, trail, track, peak, FEW_PEAKS);
    if (fit(listener, trail, track, peak, MANY_PEAKS) < LOST) {
        return;
    }
    trail->next_peak = earliest_peak(listener, &trail->line, track, peak, ALL_PEAKS);
    advance(listener, trail, false);
}

/* Move on by one frame. */
void earbench_follow(earbench_listener *listener, earbench_trail *trail) {
    trail->line.age += 1;
    advance(listener, trail, true);
}
