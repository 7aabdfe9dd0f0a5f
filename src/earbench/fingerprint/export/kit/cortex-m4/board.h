/* What main.c needs of the emulated board. Its input and output reach the host by semihosting. */

#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

typedef enum { BOARD_OUTPUT, BOARD_ERRORS } board_stream;

extern const uint8_t index_start[], index_end[];

/* Read the next samples, and return how many there were. */
size_t board_read(int16_t *samples, size_t count);
void board_write(board_stream stream, const char *text, size_t length);

/* Return the instructions that were run since the last call. */
uint32_t board_instructions(void);

/* These count bytes. The stack is the most that has been in use so far. */
uint32_t board_flash(void);
uint32_t board_static_ram(void);
uint32_t board_stack(void);

int main(void);

#endif
