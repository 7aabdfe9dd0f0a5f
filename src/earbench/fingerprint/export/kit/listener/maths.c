/* The few functions that would otherwise come from libm, whose results differ between machines. */

#include "parts.h"

/* Return the natural logarithm of a positive, normal number. */
float earbench_log(float value) {
    union {
        float real;
        uint32_t bits;
    } number = {value};
    /* Split it into a power of two and a factor between the roots of 1/2 and of 2. */
    int exponent = (int)((number.bits + 0x004AFB0Du) >> 23) - 127;
    number.bits -= (uint32_t)exponent << 23;
    float ratio = (number.real - 1) / (number.real + 1), square = ratio * ratio;
    float series = 2 + square * (2.0f / 3 + square * (2.0f / 5 + square * (2.0f / 7)));
    return (float)exponent * 0.69314718f + ratio * series;
}

/* Return e to a power between -1/4 and 1/4. */
float earbench_exp(float value) {
    float sum = 1;
    for (int term = 6; term > 0; term--) {
        sum = 1 + sum * value / (float)term;
    }
    return sum;
}

/* Return the cosine of an angle between 0 and a quarter turn. */
float earbench_cos(float angle) {
    float sum = 1;
    for (int term = 14; term > 0; term -= 2) {
        sum = 1 - sum * angle * angle / (float)(term * (term - 1));
    }
    return sum;
}
