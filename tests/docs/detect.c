/* A small detector for the docs' examples: how far 2 to 6 kHz rises over its quietest frames.
   Usage: detect FILE, a mono 16-bit WAV file with the plain 44-byte header. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
    static double level[100000], sorted[100000];
    FILE *file = fopen(words[count - 1], "rb");
    int header[11], frames = 0, filled = 0, start = -1;
    if (!file || fread(header, 4, 11, file) != 11) return 1;
    int rate = header[6], size = rate / 20;
    double turn = 2 * M_PI * 3500 / rate, width = sin(turn) / 2;
    double x1 = 0, x2 = 0, y1 = 0, y2 = 0, power = 1, peak = 0;
    for (short x; fread(&x, 2, 1, file) && frames < 99999;) {
        double y = (width * (x - x2) + 2 * cos(turn) * y1 - (1 - width) * y2) / (1 + width);
        x2 = x1, x1 = x, y2 = y1, y1 = y, power += y * y;
        if (++filled == size) {
            sorted[frames] = level[frames] = 10 * log10(power);
            frames++, filled = 0, power = 1;
        }
    }
    qsort(sorted, frames, sizeof(double), ascending);
    puts("start,end,label,score");
    for (int at = 0; at <= frames; at++) {
        double rise = level[at] - sorted[frames / 5];
        if (at < frames && rise > 3) {
            start = start < 0 ? at : start, peak = fmax(peak, rise);
        } else if (start >= 0) {
            printf("%.2f,%.2f,bird,%.2f\n", start / 20.0, at / 20.0, peak / (peak + 20));
            start = -1, peak = 0;
        }
    }
    return 0;
}
