/* The listener as firmware. It prints what `listen` would, and then what that cost. */

#include "../listener/earbench.h"
#include "board.h"

enum { SAMPLE_RATE = 16000, BLOCK_SAMPLES = 128, BLOCKS_PER_SECOND = SAMPLE_RATE / BLOCK_SAMPLES };

static earbench_listener listener;

static void print(void *context, const char *text, size_t length) {
    (void)context;
    board_write(BOARD_OUTPUT, text, length);
}

static void on_match(void *context, const earbench_match *match) {
    if (!match->ongoing) {
        earbench_write_json(match, print, context);
    }
}

static void say(const char *text) {
    for (; *text; text++) {
        board_write(BOARD_ERRORS, text, 1);
    }
}

static void say_figure(const char *name, uint32_t figure) {
    char digits[12], *first = digits + sizeof digits;
    *--first = 0;
    do {
        *--first = (char)('0' + figure % 10);
        figure /= 10;
    } while (figure);
    say(name);
    say(": ");
    say(first);
    say("\n");
}

static uint32_t most(uint32_t one, uint32_t other) {
    return one > other ? one : other;
}

int main(void) {
    static int16_t samples[BLOCK_SAMPLES];
    board_instructions();
    earbench_status status = earbench_start(
        &listener, index_start, (size_t)(index_end - index_start), SAMPLE_RATE, on_match, NULL);
    if (status != EARBENCH_OK) {
        say(earbench_explain(status));
        say("\n");
        return 2;
    }
    uint32_t to_start = board_instructions();

    uint32_t blocks = 0, this_second = 0, worst_second = 0, worst_block = 0, seconds = 0;
    float total = 0;
    for (size_t count; (count = board_read(samples, BLOCK_SAMPLES)) != 0;) {
        earbench_hear(&listener, samples, count);
        uint32_t this_block = board_instructions();
        worst_block = most(worst_block, this_block);
        this_second += this_block;
        if (++blocks % BLOCKS_PER_SECOND == 0) {
            worst_second = most(worst_second, this_second);
            total += (float)this_second;
            this_second = 0;
            seconds++;
        }
    }
    earbench_finish(&listener);

    say_figure("flash_bytes", board_flash());
    say_figure("static_ram_bytes", board_static_ram());
    say_figure("stack_bytes", board_stack());
    say_figure("instructions_to_start", to_start);
    say_figure("instructions_in_mean_second", (uint32_t)(total / (float)most(seconds, 1)));
    say_figure("instructions_in_worst_second", worst_second);
    say_figure("instructions_in_worst_block", worst_block);
    return 0;
}
