/* From samples to a power spectrum every 32 ms, as earbench's analysis/peaks.py makes it.
 *
 * Frame n is the 1024 samples at 8 kHz that are centred on sample 256 n. The first is frame -1. */

#include "parts.h"

enum { HALF = EARBENCH_WINDOW / 2, QUARTER = EARBENCH_WINDOW / 4, SIDE_TAPS = 12 };

/* This is earbench's filter from 16 to 8 kHz. It is symmetric, and every other tap is zero. */
static const float CENTRE_TAP = 0.50035185f;
static const float ODD_TAPS[SIDE_TAPS] = {
    0.31741744f, -0.10289066f,   0.058345258f,  -0.038241904f,  0.026453605f,  -0.018608332f,
    0.01303726f, -0.0089594228f, 0.0059522209f, -0.0037548444f, 0.0021873619f, -0.0011139112f};

void earbench_reset_spectrum(earbench_spectrum *spectrum, uint32_t sample_rate) {
    for (int step = 0; step <= QUARTER; step++) {
        float cosine = earbench_cos((float)step * (3.14159265f / HALF));
        spectrum->cosines[HALF - step] = -cosine;
        spectrum->cosines[step] = cosine;
    }
    /* The filter looks ahead, so its first outputs come before the start of the stream. */
    spectrum->samples_to_frame = HOP + (sample_rate == 16000 ? SIDE_TAPS - 1 : 0);
}

static float filtered(const earbench_spectrum *spectrum) {
    const int16_t *oldest = spectrum->input + spectrum->input_count % EARBENCH_INPUT;
    const int16_t *centre = oldest + EARBENCH_INPUT - 2 * SIDE_TAPS;
    float sum = CENTRE_TAP * *centre;
    for (int tap = 0; tap < SIDE_TAPS; tap++) {
        sum += ODD_TAPS[tap] * (float)(centre[-2 * tap - 1] + centre[2 * tap + 1]);
    }
    return sum;
}

/* Take samples until they run out or a frame is whole, and return how many were taken. */
size_t earbench_take_samples(earbench_spectrum *spectrum, uint32_t sample_rate,
                             const int16_t *samples, size_t count) {
    size_t taken = 0;
    while (taken < count && spectrum->samples_to_frame) {
        int16_t input = samples[taken++];
        float sample = input;
        if (sample_rate == 16000) {
            uint32_t at = spectrum->input_count++ % EARBENCH_INPUT;
            spectrum->input[at] = spectrum->input[at + EARBENCH_INPUT] = input;
            if (spectrum->input_count & 1) {
                continue;
            }
            sample = filtered(spectrum);
        }
        spectrum->samples[spectrum->sample_count++ % EARBENCH_WINDOW] = sample;
        spectrum->samples_to_frame--;
    }
    return taken;
}

static float sine(const float *cosines, int step) {
    return cosines[step < QUARTER ? QUARTER - step : step - QUARTER];
}

/* Put the windowed frame in `work` as 512 complex numbers, in the order of their reversed bits. */
static void load_frame(earbench_spectrum *spectrum) {
    uint32_t reversed = 0;
    for (uint32_t at = 0; at < EARBENCH_WINDOW; at += 2) {
        for (uint32_t part = 0; part < 2; part++) {
            uint32_t step = at + part;
            float hann = 1 - spectrum->cosines[step <= HALF ? step : EARBENCH_WINDOW - step];
            float sample = spectrum->samples[(spectrum->sample_count + step) % EARBENCH_WINDOW];
            spectrum->work[reversed + part] = hann * sample;
        }
        uint32_t bit = HALF;
        for (; reversed & bit; bit >>= 1) {
            reversed ^= bit;
        }
        reversed |= bit;
    }
}

/* This is the radix-2 fast Fourier transform, in place. */
static void fourier(float *values, const float *cosines) {
    for (int span = 2; span < EARBENCH_WINDOW; span *= 2) {
        for (int first = 0; first < span; first += 2) {
            int step = first * (HALF / span);
            float cosine = cosines[step], minus_sine = -sine(cosines, step);
            for (int at = first; at < EARBENCH_WINDOW; at += 2 * span) {
                float *one = values + at, *other = one + span;
                float real = other[0] * cosine - other[1] * minus_sine;
                float imaginary = other[0] * minus_sine + other[1] * cosine;
                float one_real = one[0], one_imaginary = one[1];
                one[0] = one_real + real;
                one[1] = one_imaginary + imaginary;
                other[0] = one_real - real;
                other[1] = one_imaginary - imaginary;
            }
        }
    }
}

/* Add the spectrum of the frame that has just become whole. */
void earbench_transform(earbench_spectrum *spectrum) {
    /* This undoes the scale of the samples, the window's length, and two halvings left out. */
    const float scale = 1.0f / 32768 / EARBENCH_WINDOW / 4;
    load_frame(spectrum);
    fourier(spectrum->work, spectrum->cosines);
    spectrum->newest = (spectrum->newest + 1) % EARBENCH_SPECTRA;
    spectrum->samples_to_frame = HOP;
    float *power = spectrum->power[spectrum->newest];
    for (int bin = LOWEST_BIN - 1; bin <= HIGHEST_BIN + 1; bin++) {
        /* The even samples were the real parts and the odd ones the imaginary. Separate them. */
        const float *one = spectrum->work + 2 * bin, *other = spectrum->work + 2 * (HALF - bin);
        float odd_real = one[1] + other[1], odd_imaginary = other[0] - one[0];
        float cosine = spectrum->cosines[bin], minus_sine = -sine(spectrum->cosines, bin);
        float real = one[0] + other[0] + (odd_real * cosine - odd_imaginary * minus_sine);
        float imaginary = one[1] - other[1] + (odd_real * minus_sine + odd_imaginary * cosine);
        /* The tilt flattens pink noise, and the last term keeps logarithms finite. */
        power[bin] = (real * real + imaginary * imaginary) * (scale * scale * (float)bin) + 1e-30f;
    }
}

/* Return a power's level. Up to 1 is silence, and full scale is about 200. */
int earbench_level(float power) {
    const float log_of_floor = -10.414313f, levels_per_neper = 17;
    float level = (earbench_log(power) / 2 - log_of_floor) * levels_per_neper + 1;
    return (int)clamp(level, 0, 255);
}

/* Return how far after the middle one of three powers their peak lies. */
float earbench_vertex(float before, float top, float after) {
    float rise = earbench_log(top / before), fall = earbench_log(top / after);
    return (rise - fall) / (2 * (rise + fall) + 2e-4f);
}
