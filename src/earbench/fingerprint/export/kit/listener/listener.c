/* Starting and ending a stream, and passing each frame through the other parts. */

#include "parts.h"

static void clear(earbench_listener *listener) {
    for (size_t at = 0; at < sizeof *listener; at++) {
        ((unsigned char *)listener)[at] = 0;
    }
}

static void begin_stream(earbench_listener *listener, earbench_index index, uint32_t sample_rate,
                         earbench_callback *on_match, void *context) {
    clear(listener);
    listener->index = index;
    listener->sample_rate = sample_rate;
    listener->on_match = on_match;
    listener->context = context;
    listener->now = -2;
    listener->credit = MOST_CREDIT;
    for (int step = 0; step < 64; step++) {
        listener->fine_bins[step] = earbench_exp((float)step / STEPS_PER_NEPER);
    }
    listener->coarse_bins[0] = LOWEST_BIN;
    for (int step = 1; step < PITCH_STEPS / 64; step++) {
        float factor = earbench_exp(64 / STEPS_PER_NEPER);
        listener->coarse_bins[step] = listener->coarse_bins[step - 1] * factor;
    }
    earbench_reset_spectrum(&listener->spectrum, sample_rate);
}

earbench_status earbench_start(earbench_listener *listener, const void *bytes, size_t size,
                               uint32_t sample_rate, earbench_callback *on_match, void *context) {
    earbench_index index;
    earbench_status status = EARBENCH_BAD_SAMPLE_RATE;
    if (sample_rate == 8000 || sample_rate == 16000) {
        status = earbench_open_index(&index, bytes, size);
    }
    if (status == EARBENCH_OK) {
        begin_stream(listener, index, sample_rate, on_match, context);
    } else {
        clear(listener);
    }
    return status;
}

/* Work on a frame that has become whole. Frames after `last_frame` are beyond the stream's end. */
static void next_frame(earbench_listener *listener, int64_t last_frame) {
    listener->now++;
    bool is_sound = listener->now >= 0 && listener->now <= last_frame;
    earbench_transform(&listener->spectrum);
    earbench_find_peaks(&listener->peaks, &listener->spectrum, (uint16_t)listener->now, is_sound);
    if (listener->now >= 0) {
        earbench_remember(&listener->history, is_sound ? power_at(&listener->spectrum, 0) : NULL);
        earbench_update_occurrences(listener);
        earbench_search(listener);
    }
}

void earbench_hear(earbench_listener *listener, const int16_t *samples, size_t count) {
    while (count && listener->sample_rate) {
        size_t taken =
            earbench_take_samples(&listener->spectrum, listener->sample_rate, samples, count);
        samples += taken;
        count -= taken;
        listener->samples_heard += (int64_t)taken;
        if (!listener->spectrum.samples_to_frame) {
            next_frame(listener, INT64_MAX);
        }
    }
}

void earbench_finish(earbench_listener *listener) {
    static const int16_t silence[32];
    if (!listener->sample_rate) {
        return;
    }
    int64_t last_frame = listener->samples_heard / HOP >> (listener->sample_rate == 16000);
    while (listener->now <= last_frame + SEARCH_AGE) {
        earbench_take_samples(&listener->spectrum, listener->sample_rate, silence, 32);
        if (!listener->spectrum.samples_to_frame) {
            next_frame(listener, last_frame);
        }
    }
    earbench_close_occurrences(listener);
    begin_stream(listener, listener->index, listener->sample_rate, listener->on_match,
                 listener->context);
}

const char *earbench_explain(earbench_status status) {
    switch (status) {
    case EARBENCH_OK:
        return "All is well.";
    case EARBENCH_NOT_AN_INDEX:
        return "This is not a listener's index. Make one with `earbench fingerprint export`.";
    case EARBENCH_NEWER_INDEX:
        return "This index is from a newer earbench. Build the listener that was exported with it.";
    case EARBENCH_DAMAGED_INDEX:
        return "This index is damaged or cut short. Copy it or export it again.";
    case EARBENCH_BAD_SAMPLE_RATE:
        return "The sample rate must be 8000 or 16000. Resample the sound first.";
    }
    return "This is not a status of the listener.";
}
