/* listen: name the stored tracks in 16-bit mono samples, one line of JSON for each occurrence.
 *
 * This example is for Linux and macOS. It maps the index, keeps its state static, and avoids stdio,
 * which would allocate buffers. */

#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "listener/earbench.h"

static const char USAGE[] =
    "Usage: listen [--sample-rate 8000|16000] [--ongoing] INDEX [SAMPLES]\n"
    "\n"
    "Reads raw 16-bit little-endian mono samples, at 16 kHz unless you say otherwise, from the\n"
    "file SAMPLES or from standard input. --ongoing also prints each track as it is recognised.\n"
    "\n"
    "  ffmpeg -v error -i radio.mp3 -ac 1 -ar 16000 -f s16le - | ./listen index.bin\n";

enum { EXIT_BAD_INPUT = 2, EXIT_INTERRUPTED = 130, BLOCK_SAMPLES = 2048, EXAMINED_FLOATS = 4096 };

typedef struct {
    const char *index, *samples;
    uint32_t sample_rate;
    bool ongoing;
} options;

static earbench_listener listener;
static volatile sig_atomic_t is_interrupted;

static bool write_all(int file, const char *text, size_t length) {
    while (length) {
        ssize_t written = write(file, text, length);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        if (written > 0) {
            text += written;
            length -= (size_t)written;
        }
    }
    return true;
}

static void fail(const char *subject, const char *problem) {
    const char *parts[] = {"listen: ", subject, ": ", problem, "\n"};
    for (size_t at = 0; at < sizeof parts / sizeof *parts; at++) {
        write_all(STDERR_FILENO, parts[at], strlen(parts[at]));
    }
    _exit(EXIT_BAD_INPUT);
}

/* Gather pieces of text, and print them a line at a time. */
static void print(void *context, const char *text, size_t length) {
    static char line[1024];
    static size_t used;
    (void)context;
    for (size_t at = 0; at < length; at++) {
        line[used++] = text[at];
        if (text[at] == '\n' || used == sizeof line) {
            if (!write_all(STDOUT_FILENO, line, used)) {
                fail("standard output", strerror(errno));
            }
            used = 0;
        }
    }
}

static void on_match(void *context, const earbench_match *match) {
    const options *chosen = context;
    if (chosen->ongoing || !match->ongoing) {
        earbench_write_json(match, print, NULL);
    }
}

static options parse(char **words) {
    options chosen = {NULL, NULL, 16000, false};
    for (; *words; words++) {
        if (!strcmp(*words, "--help") || !strcmp(*words, "-h")) {
            print(NULL, USAGE, sizeof USAGE - 1);
            _exit(0);
        } else if (!strcmp(*words, "--ongoing")) {
            chosen.ongoing = true;
        } else if (!strcmp(*words, "--sample-rate")) {
            const char *rate = *++words;
            if (!rate || (strcmp(rate, "8000") && strcmp(rate, "16000"))) {
                fail("--sample-rate", earbench_explain(EARBENCH_BAD_SAMPLE_RATE));
            }
            chosen.sample_rate = strcmp(rate, "8000") ? 16000 : 8000;
        } else if (chosen.samples || (**words == '-' && strcmp(*words, "-"))) {
            fail(*words, "This argument is not expected. Try --help.");
        } else if (chosen.index) {
            chosen.samples = *words;
        } else {
            chosen.index = *words;
        }
    }
    if (!chosen.index) {
        write_all(STDERR_FILENO, USAGE, sizeof USAGE - 1);
        _exit(EXIT_BAD_INPUT);
    }
    return chosen;
}

static void start(options *chosen) {
    struct stat facts;
    int file = open(chosen->index, O_RDONLY);
    if (file < 0 || fstat(file, &facts)) {
        fail(chosen->index, strerror(errno));
    }
    size_t size = S_ISREG(facts.st_mode) ? (size_t)facts.st_size : 0;
    void *index = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    if (index == MAP_FAILED) {
        fail(chosen->index, strerror(errno));
    }
    close(file);
    earbench_status status =
        earbench_start(&listener, index, size, chosen->sample_rate, on_match, chosen);
    if (status != EARBENCH_OK) {
        fail(chosen->index, earbench_explain(status));
    }
}

/* Fill a block, and return its length. It is short only at the end, or after Ctrl-C. */
static size_t read_block(int file, const char *name, unsigned char *bytes, size_t size) {
    size_t length = 0;
    while (length < size && !is_interrupted) {
        ssize_t got = read(file, bytes + length, size - length);
        if (got == 0) {
            break;
        }
        if (got < 0 && errno != EINTR) {
            fail(name, strerror(errno));
        }
        length += got > 0 ? (size_t)got : 0;
    }
    return length;
}

/* An audio file would be heard as noise, or at the wrong speed, and would quietly match nothing. */
static bool is_audio_file(const unsigned char *bytes, size_t length) {
    static const char *const starts[] = {"RIFF",  "RF64",  "FORM",  "OggS",           "fLaC",
                                         "ID3\2", "ID3\3", "ID3\4", "\32\105\337\243"};
    for (size_t at = 0; length >= 8 && at < sizeof starts / sizeof *starts; at++) {
        if (!memcmp(bytes, starts[at], 4) || !memcmp(bytes + 4, "ftyp", 4)) {
            return true;
        }
    }
    return false;
}

/* Say whether four bytes, read as a little-endian float, have the size of a sample. */
static bool is_like_float(const unsigned char *bytes) {
    int exponent = (bytes[3] & 127) << 1 | bytes[2] >> 7;
    return exponent >= 127 - 40 && exponent <= 127;
}

/* Floats, which `earbench fingerprint query` takes, would quietly match nothing too. The integers
 * of a loud square wave look like floats as well, but they also do from two bytes on. */
static void refuse_floats(const char *name, const unsigned char *bytes, size_t length) {
    static int examined, floats, shifted_floats;
    for (size_t at = 0; at + 6 <= length && examined < EXAMINED_FLOATS; at += 4) {
        if (memcmp(bytes + at, "\0\0\0", 3) || bytes[at + 3] & 127) {
            examined++;
            floats += is_like_float(bytes + at);
            shifted_floats += is_like_float(bytes + at + 2);
        }
    }
    if (examined == EXAMINED_FLOATS && floats > examined * 95 / 100 &&
        shifted_floats < examined * 70 / 100) {
        fail(name, "These samples are floats, and 16-bit integers are needed. --help shows how.");
    }
}

static void hear_all(int file, const char *name) {
    static unsigned char bytes[2 * BLOCK_SAMPLES];
    static int16_t samples[BLOCK_SAMPLES];
    size_t length = read_block(file, name, bytes, sizeof bytes);
    if (is_audio_file(bytes, length)) {
        fail(name, "This is an audio file, and raw samples are needed. --help shows how.");
    }
    for (; length; length = read_block(file, name, bytes, sizeof bytes)) {
        refuse_floats(name, bytes, length);
        for (size_t at = 0; at < length / 2; at++) {
            samples[at] = (int16_t)(bytes[2 * at] + 256 * ((bytes[2 * at + 1] ^ 128) - 128));
        }
        earbench_hear(&listener, samples, length / 2);
    }
}

static void on_interrupt(int signal_number) {
    (void)signal_number;
    is_interrupted = 1;
}

int main(int count, char **words) {
    static options chosen;
    static struct sigaction interrupt;
    chosen = parse(words + (count > 0));
    start(&chosen);
    bool is_piped = !chosen.samples || !strcmp(chosen.samples, "-");
    const char *name = is_piped ? "standard input" : chosen.samples;
    int file = is_piped ? STDIN_FILENO : open(name, O_RDONLY);
    if (file < 0) {
        fail(name, strerror(errno));
    }
    if (isatty(file)) {
        fail(name, "This is a terminal. Pipe samples in, as --help shows.");
    }
    /* Ctrl-C ends the stream, so that its last matches are printed. */
    interrupt.sa_handler = on_interrupt;
    sigaction(SIGINT, &interrupt, NULL);
    hear_all(file, name);
    earbench_finish(&listener);
    return is_interrupted ? EXIT_INTERRUPTED : 0;
}
