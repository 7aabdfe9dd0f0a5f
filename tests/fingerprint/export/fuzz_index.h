/* Opening any bytes as an index, and searching what opens. */

#include "earbench.h"

/* Hear a few seconds at 16 kHz, against which each index is then searched. */
void fuzz_prepare(const int16_t *samples, size_t count);

earbench_status fuzz_index(const uint8_t *bytes, size_t size, int *matches);
