/* Keeping the best trails, and reporting those that are occurrences.
 *
 * Music repeats itself, so one track often has several trails at a time. Each stretch of the stream
 * goes to the best of them. */

#include "parts.h"

enum {
    /* An occurrence outlasts a gap of so many frames. No later trail can then reach back to it. */
    PATIENCE = EARBENCH_HISTORY,
    /* A track is playing if it agreed with the sound this recently. */
    PLAYING_AGE = RATED_AGE + 64,
    /* What is left of a trail beside a better one must be this long to count. */
    SHORTEST_REST = 62,
    /* A match that comes this near to the edge of the stream or of its track runs on to there. */
    EDGE_MS = 500,
    /* The partials of one note or click come together, and an occurrence must last longer. */
    SHORTEST = 10,
    /* A trail is worth following from this score on. */
    WORTH_FOLLOWING = 5
};

static bool is_occurrence(const earbench_trail *trail) {
    return trail->score >= MIN_SCORE && trail->end - trail->start >= SHORTEST;
}

static int64_t least(int64_t one, int64_t other) {
    return one < other ? one : other;
}

static int64_t edge_gap(int64_t in_stream_ms, int64_t in_track_ms) {
    int64_t gap = least(in_stream_ms, in_track_ms);
    return gap <= EDGE_MS ? gap : 0;
}

static earbench_match match_of(const earbench_listener *listener, const earbench_trail *trail,
                               bool ongoing) {
    stored_track track = earbench_track(&listener->index, trail->track);
    int64_t heard_ms = listener->samples_heard >> (listener->sample_rate == 16000 ? 4 : 3);
    int64_t start = trail->start * FRAME_MS, end = trail->end * FRAME_MS;
    int64_t from = (int64_t)trail->start_place * FRAME_MS;
    int64_t to = (int64_t)trail->end_place * FRAME_MS;
    int64_t lead = edge_gap(start, from);
    int64_t tail = ongoing ? 0 : edge_gap(heard_ms - end, track.duration_ms - to);
    earbench_match match = {track.number, track.name,   start - lead,      end + tail, from - lead,
                            to + tail,    trail->score, trail->line.speed, ongoing};
    return match;
}

static void report(const earbench_listener *listener, const earbench_trail *trail, bool ongoing) {
    if (listener->on_match) {
        earbench_match match = match_of(listener, trail, ongoing);
        listener->on_match(listener->context, &match);
    }
}

static bool are_rivals(const earbench_trail *one, const earbench_trail *other) {
    return one != other && one->track == other->track && one->start < other->end &&
           other->start < one->end;
}

/* Of two rivals, exactly one is the better. */
static bool is_better(const earbench_trail *one, const earbench_trail *other) {
    if (is_occurrence(one) != is_occurrence(other)) {
        return is_occurrence(one);
    }
    return one->likeness > other->likeness || (one->likeness == other->likeness && one < other);
}

static bool has_better_rival(const earbench_listener *listener, const earbench_trail *trail) {
    for (int at = 0; at < listener->trail_count; at++) {
        if (are_rivals(&listener->trails[at], trail) && is_better(&listener->trails[at], trail)) {
            return true;
        }
    }
    return false;
}

/* Cut a trail down to its longer part outside a better one, with that part's share of the score. */
static void give_way(earbench_trail *trail, const earbench_trail *better) {
    int32_t length = (int32_t)(trail->end - trail->start);
    int32_t before = (int32_t)(better->start - trail->start);
    int32_t after = (int32_t)(trail->end - better->end), rest = before > after ? before : after;
    if (rest < SHORTEST_REST) {
        forget_stretch(trail);
        return;
    }
    float share = (float)rest / (float)length;
    int32_t places = nearest(share * (float)(trail->end_place - trail->start_place));
    trail->score *= share;
    trail->likeness *= share;
    if (before > after) {
        trail->end = better->start;
        trail->end_place = trail->start_place + places;
    } else {
        trail->start = better->end;
        trail->start_place = trail->end_place - places;
    }
}

/* Settle what a trail shares with its rivals, report what is left of it, and remove it. */
static void close_trail(earbench_listener *listener, earbench_trail *trail) {
    earbench_trail *end = listener->trails + listener->trail_count;
    for (earbench_trail *other = listener->trails; other < end; other++) {
        if (are_rivals(other, trail) && is_better(other, trail)) {
            give_way(trail, other);
        }
    }
    if (is_occurrence(trail)) {
        for (earbench_trail *other = listener->trails; other < end; other++) {
            if (are_rivals(other, trail)) {
                give_way(other, trail);
            }
        }
        report(listener, trail, false);
    }
    *trail = listener->trails[--listener->trail_count];
}

static bool is_followed(const earbench_listener *listener, uint32_t track,
                        const earbench_line *line) {
    for (int at = 0; at < listener->trail_count; at++) {
        const earbench_trail *trail = &listener->trails[at];
        if (trail->track == track && magnitude(age_at(&trail->line, line->place) - line->age) < 2 &&
            magnitude(trail->line.speed - line->speed) < 0.01f) {
            return true;
        }
    }
    return false;
}

/* Keep a new trail. If there is no room, it replaces the weakest that would not be reported. */
static void keep(earbench_listener *listener, const earbench_trail *new_one) {
    if (listener->trail_count < EARBENCH_TRAILS) {
        listener->trails[listener->trail_count++] = *new_one;
        return;
    }
    earbench_trail *weakest = NULL;
    for (int at = 0; at < EARBENCH_TRAILS; at++) {
        earbench_trail *trail = &listener->trails[at];
        bool is_weak = !is_occurrence(trail) && trail->score < new_one->score;
        if ((!weakest || trail->score < weakest->score) &&
            (is_weak || has_better_rival(listener, trail))) {
            weakest = trail;
        }
    }
    if (weakest) {
        *weakest = *new_one;
    }
}

/* Check the line that a stored pair suggests, and follow it if it is new and good. */
void earbench_consider(earbench_listener *listener, earbench_line line, stored_pair pair,
                       int gain) {
    stored_track track = earbench_track_of_peak(&listener->index, pair.second);
    listener->credit -= CANDIDATE_COST;
    if (!earbench_is_promising(listener, &line, &track, pair, gain) ||
        is_followed(listener, track.number, &line)) {
        return;
    }
    earbench_trail trail;
    earbench_start_trail(listener, &trail, line, &track, pair.second);
    if (trail.score >= WORTH_FOLLOWING && !is_followed(listener, track.number, &trail.line)) {
        keep(listener, &trail);
    }
}

/* Announce an occurrence once, however many trails it has. */
static void announce(earbench_listener *listener, earbench_trail *trail) {
    bool is_news = true;
    for (int at = 0; at < listener->trail_count; at++) {
        const earbench_trail *other = &listener->trails[at];
        is_news = is_news && !(other->is_announced && are_rivals(other, trail));
    }
    trail->is_announced = true;
    if (is_news) {
        report(listener, trail, true);
    }
}

/* Follow every trail through the newest frame. */
void earbench_update_occurrences(earbench_listener *listener) {
    for (int at = 0; at < listener->trail_count; at++) {
        earbench_follow(listener, &listener->trails[at]);
    }
    for (int at = listener->trail_count - 1; at >= 0; at--) {
        earbench_trail *trail = &listener->trails[at];
        if (trail->score == 0 || listener->now - trail->end > PATIENCE) {
            close_trail(listener, trail);
        } else if (is_occurrence(trail) && !trail->is_announced && !listener->history.youngest &&
                   !has_better_rival(listener, trail)) {
            announce(listener, trail);
        }
    }
}

/* Report all that is left, best first. */
void earbench_close_occurrences(earbench_listener *listener) {
    while (listener->trail_count) {
        earbench_trail *best = listener->trails;
        for (int at = 1; at < listener->trail_count; at++) {
            best = listener->trails[at].score > best->score ? &listener->trails[at] : best;
        }
        close_trail(listener, best);
    }
}

bool earbench_now_playing(const earbench_listener *listener, earbench_match *match) {
    const earbench_trail *best = NULL;
    for (int at = 0; at < listener->trail_count; at++) {
        const earbench_trail *trail = &listener->trails[at];
        if (is_occurrence(trail) && listener->now - trail->end <= PLAYING_AGE &&
            (!best || trail->score > best->score) && !has_better_rival(listener, trail)) {
            best = trail;
        }
    }
    if (best) {
        *match = match_of(listener, best, true);
    }
    return best != NULL;
}
