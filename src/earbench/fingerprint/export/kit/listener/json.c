/* Writing a match as a line of `earbench fingerprint query --format jsonl`, without printf. */

#include "parts.h"

typedef struct {
    earbench_writer *write;
    void *context;
} output;

static void put(const output *out, const char *text) {
    size_t length = 0;
    while (text[length]) {
        length++;
    }
    out->write(out->context, text, length);
}

/* Divide by ten and return the remainder. A small processor has no division of 64 bits. */
static char take_digit(uint64_t *number) {
    uint64_t quotient = 0;
    uint32_t remainder = 0;
    for (int part = 0; part < 4; part++) {
        remainder = remainder << 16 | (uint32_t)(*number >> 48);
        *number <<= 16;
        quotient = quotient << 16 | remainder / 10;
        remainder %= 10;
    }
    *number = quotient;
    return (char)('0' + remainder);
}

/* Write a key, and a number that is given in units of its last decimal. */
static void put_number(const output *out, const char *key, int64_t units, int decimals) {
    char text[24], *first = text + sizeof text;
    uint64_t rest = units < 0 ? 0 : (uint64_t)units;
    *--first = 0;
    for (int digits = 0; rest || digits <= decimals; digits++) {
        if (digits == decimals) {
            *--first = '.';
        }
        *--first = take_digit(&rest);
    }
    put(out, key);
    put(out, first);
}

/* Write the inside of a string. Control characters are escaped, and UTF-8 passes as it is. */
static void put_escaped(const output *out, const char *text) {
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < 0x20 || byte == 0x7F) {
            put(out, "\\u00");
            out->write(out->context, &"0123456789abcdef"[byte >> 4], 1);
            out->write(out->context, &"0123456789abcdef"[byte & 15], 1);
        } else {
            put(out, byte == '"' || byte == '\\' ? "\\" : "");
            out->write(out->context, text, 1);
        }
    }
}

void earbench_write_json(const earbench_match *match, earbench_writer *write, void *context) {
    output out = {write, context};
    put_number(&out, "{\"start\": ", match->start_ms, 3);
    put_number(&out, ", \"end\": ", match->end_ms, 3);
    put(&out, ", \"label\": \"");
    put_escaped(&out, match->label);
    put_number(&out, "\", \"score\": ", nearest(clamp(match->score * 10, 0, 2e9f)), 1);
    put_number(&out, ", \"reference_start\": ", match->reference_start_ms, 3);
    put_number(&out, ", \"reference_end\": ", match->reference_end_ms, 3);
    put_number(&out, ", \"speed\": ", nearest(match->speed * 10000), 4);
    put(&out, match->ongoing ? ", \"ongoing\": true}\n" : "}\n");
}
