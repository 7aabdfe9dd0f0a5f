/* The memory of qemu's mps2-an386, cut down so that the link fails if the program needs more than
 * 64 kB of flash or of RAM. The stack comes first, so that it cannot overflow into the data. */

MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 64000
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64000
}

/* The Makefile has qemu load index.bin here. It stands for the flash of a real board. */
index_start = 0x21000000;
index_end = 0x22000000;

ENTRY(reset)

SECTIONS {
    .text : {
        LONG(stack_end)
        KEEP(*(.vectors))
        *(.text* .rodata*)
    } > FLASH
    .stack (NOLOAD) : {
        stack_start = .;
        . += 1536;
        stack_end = .;
    } > RAM
    .bss (NOLOAD) : {
        bss_start = .;
        *(.bss* COMMON)
        bss_end = .;
    } > RAM
    .data : { *(.data*) } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}

flash_end = ADDR(.text) + SIZEOF(.text);
ASSERT(SIZEOF(.data) == 0, "The start-up code copies no initial values to RAM.")
