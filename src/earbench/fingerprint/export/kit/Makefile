# make listen      the example for this computer, with its own C compiler
# make web         the page in web/, with clang and lld
# make cortex-m4   a firmware image for qemu's Cortex-M4, with clang and lld
# make emulate SAMPLES=FILE   that image under qemu-system-arm, on 16 kHz samples

CFLAGS ?= -O2
CLANG ?= clang
ARM_CC ?= $(CLANG) --target=thumbv7em-none-eabihf -fuse-ld=lld
QEMU ?= qemu-system-arm
SAMPLES ?= samples.raw

# Fused multiplications round differently, and would change scores from one machine to the next.
STRICT = -std=c99 -ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wdouble-promotion
BARE = -O2 -ffreestanding -nostdlib
LIBRARY = $(sort $(wildcard listener/*.c))
HEADERS = listener/earbench.h listener/parts.h

.PHONY: web cortex-m4 emulate clean
.DELETE_ON_ERROR:

listen: listen.c $(LIBRARY) $(HEADERS)
	$(CC) $(STRICT) $(WERROR) $(CFLAGS) $(LDFLAGS) -o $@ listen.c $(LIBRARY)

web: web/listener.wasm web/index.bin
	@echo "Serve the folder web, for example with: python3 -m http.server -b 127.0.0.1 -d web"

web/listener.wasm: web/exports.c $(LIBRARY) $(HEADERS)
	$(CLANG) --target=wasm32 -mbulk-memory $(STRICT) $(WERROR) $(BARE) -flto \
		-Wl,--no-entry,--strip-all,--stack-first -o $@ web/exports.c $(LIBRARY)

web/index.bin: index.bin
	cp index.bin $@

cortex-m4: cortex-m4/listen.elf

cortex-m4/listen.elf: cortex-m4/main.c cortex-m4/board.c cortex-m4/board.h cortex-m4/memory.ld \
		$(LIBRARY) $(HEADERS)
	$(ARM_CC) -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 $(STRICT) $(WERROR) $(BARE) \
		-T cortex-m4/memory.ld -o $@ cortex-m4/main.c cortex-m4/board.c $(LIBRARY)

# With -icount, the emulated clock advances by a nanosecond for each instruction.
emulate: cortex-m4/listen.elf index.bin
	@$(QEMU) -M mps2-an386 -display none -monitor none -serial none -nic none -icount shift=0 \
		-semihosting -device loader,file=index.bin,addr=0x21000000,force-raw=on \
		-kernel cortex-m4/listen.elf 3<"$(SAMPLES)"

clean:
	rm -f listen web/listener.wasm web/index.bin cortex-m4/listen.elf
