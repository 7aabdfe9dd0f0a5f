/* Start-up, input, output and counters for qemu's mps2-an386, with no C library. */

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)

/* The board's clock has 25 MHz, and the emulator runs an instruction in each nanosecond. */
enum { INSTRUCTIONS_PER_TICK = 40, TICK_MASK = 0xFFFFFF, UNUSED_STACK = 0x5A };
enum { HOST_OPEN = 0x01, HOST_WRITE = 0x05, HOST_READ = 0x06, HOST_EXIT = 0x20 };
enum { MODE_READ = 1, MODE_OUTPUT = 4, MODE_ERRORS = 8, NORMAL_EXIT = 0x20026 };

extern uint8_t stack_start[], stack_end[], bss_start[], bss_end[], flash_end[];

static uintptr_t samples_file, streams[2];

static uintptr_t ask_host(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third) {
    uintptr_t arguments[] = {first, second, third};
    register uintptr_t result __asm__("r0") = operation;
    register uintptr_t *block __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xAB" : "+r"(result) : "r"(block) : "memory");
    return result;
}

size_t board_read(int16_t *samples, size_t count) {
    size_t wanted = count * sizeof *samples, got = 0, more = 1;
    while (got < wanted && more) {
        size_t rest = wanted - got;
        size_t unread = ask_host(HOST_READ, samples_file, (uintptr_t)samples + got, rest);
        more = unread < rest ? rest - unread : 0;
        got += more;
    }
    return got / sizeof *samples;
}

void board_write(board_stream stream, const char *text, size_t length) {
    ask_host(HOST_WRITE, streams[stream], (uintptr_t)text, length);
}

uint32_t board_instructions(void) {
    static uint32_t last;
    uint32_t value = SYSTICK_VALUE, ticks = (last - value) & TICK_MASK;
    last = value;
    return ticks * INSTRUCTIONS_PER_TICK;
}

uint32_t board_flash(void) {
    return (uint32_t)(uintptr_t)flash_end;
}

uint32_t board_static_ram(void) {
    return (uint32_t)(bss_end - bss_start);
}

uint32_t board_stack(void) {
    const uint8_t *deepest = stack_start;
    while (*deepest == UNUSED_STACK) {
        deepest++;
    }
    return (uint32_t)(stack_end - deepest);
}

/* Compilers call these to copy and clear structures. Real firmware has them in its C library. */

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t at = 0; at < size; at++) {
        ((volatile uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
    return to;
}

void *memset(void *to, int byte, size_t size) {
    for (size_t at = 0; at < size; at++) {
        ((volatile uint8_t *)to)[at] = (uint8_t)byte;
    }
    return to;
}

static void clear(void *to, size_t size) {
    memset(to, 0, size);
}

void *__aeabi_memcpy(void *, const void *, size_t) __attribute__((alias("memcpy")));
void *__aeabi_memcpy4(void *, const void *, size_t) __attribute__((alias("memcpy")));
void *__aeabi_memcpy8(void *, const void *, size_t) __attribute__((alias("memcpy")));
void __aeabi_memclr4(void *, size_t) __attribute__((alias("clear")));
void __aeabi_memclr8(void *, size_t) __attribute__((alias("clear")));

static void stop(int status) {
    ask_host(HOST_EXIT, NORMAL_EXIT, (uintptr_t)status, 0);
}

static void fault(void) {
    static const char message[] = "The processor faulted.\n";
    board_write(BOARD_ERRORS, message, sizeof message - 1);
    stop(3);
}

void reset(void) {
    /* The floating-point unit is off after a reset. */
    COPROCESSOR_ACCESS |= 0xFu << 20;
    __asm__ volatile("dsb\n isb" ::: "memory");
    clear(bss_start, board_static_ram());
    /* The top of the stack is in use already. */
    memset(stack_start, UNUSED_STACK, (size_t)(stack_end - stack_start) - 128);
    SYSTICK_RELOAD = TICK_MASK;
    SYSTICK_CONTROL = 5;
    /* The Makefile opens the samples as the emulator's file 3. The name ":tt" is its console. */
    samples_file = ask_host(HOST_OPEN, (uintptr_t) "/dev/fd/3", MODE_READ, 9);
    streams[BOARD_OUTPUT] = ask_host(HOST_OPEN, (uintptr_t) ":tt", MODE_OUTPUT, 3);
    streams[BOARD_ERRORS] = ask_host(HOST_OPEN, (uintptr_t) ":tt", MODE_ERRORS, 3);
    stop(main());
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {reset, fault,
                                                                                   fault};
