/* What a driver needs with no C library, on two of QEMU's boards: mps2-an386, a Cortex-M4, and
 * virt, a 32-bit RISC-V. Files are reached by semihosting. */
enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x20, APPLICATION_EXIT = 0x20026 };

static uintptr_t semihost(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c);
int main(void);

#ifdef __arm__
#define REGISTER(address) (*(volatile uint32_t*)(address))
#define HEAP 0x21000000 /* 16 MB of PSRAM */
#define STACK_POINTER(into) __asm__ volatile("mov %0, sp" : "=r"(into))

static uintptr_t trap(uintptr_t operation, const uintptr_t* arguments) {
  register uintptr_t r0 __asm__("r0") = operation;
  register const uintptr_t* r1 __asm__("r1") = arguments;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

/* With `-icount shift=0` an instruction takes 1 ns, and the board's timer counts down at 25 MHz. */
static inline double cost(void) { return -40.0 * REGISTER(0x40000004); }

void reset(void) {
  REGISTER(0xe000ed88) |= 0xf << 20; /* turns the FPU on */
  REGISTER(0x40000008) = 0xffffffff;
  REGISTER(0x40000000) = 1;
  semihost(EXIT, APPLICATION_EXIT, (uintptr_t)main(), 0);
}
static void fault(void) { semihost(EXIT, APPLICATION_EXIT, 99, 0); }

__attribute__((used, section(".vectors"))) static void (*const vectors[4])(void) = {
    (void (*)(void))0x20400000, reset, fault, fault};

#else
#define HEAP 0x81000000
#define STACK_POINTER(into) __asm__ volatile("mv %0, sp" : "=r"(into))

static uintptr_t trap(uintptr_t operation, const uintptr_t* arguments) {
  register uintptr_t a0 __asm__("a0") = operation;
  register const uintptr_t* a1 __asm__("a1") = arguments;
  __asm__ volatile(
      ".balign 16\n.option push\n.option norvc\n"
      "slli zero, zero, 31\nebreak\nsrai zero, zero, 7\n.option pop"
      : "+r"(a0)
      : "r"(a1)
      : "memory");
  return a0;
}

#define WITH_CSR(code) ".option push\n.option arch, +zicsr\n" code "\n.option pop\n"

static inline double cost(void) {
  uint32_t low, high;
  __asm__ volatile(WITH_CSR("csrr %0, minstret\ncsrr %1, minstreth") : "=r"(low), "=r"(high));
  return high * 4294967296.0 + low;
}

void start(void) { semihost(EXIT, APPLICATION_EXIT, (uintptr_t)main(), 0); }
__attribute__((aligned(4))) void fault(void) { semihost(EXIT, APPLICATION_EXIT, 99, 0); }

__asm__(
    ".pushsection .vectors, \"ax\"\n.global reset\nreset: li sp, 0x81000000\nla t0, "
    "fault\n" WITH_CSR("csrw mtvec, t0") "tail start\n.popsection");
#endif

static uintptr_t semihost(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
  const uintptr_t arguments[3] = {a, b, c};
  return trap(operation, arguments);
}

static uintptr_t jobs, results;
static void open_files(void) {
  jobs = semihost(OPEN, (uintptr_t)"jobs.bin", 1, 8);
  results = semihost(OPEN, (uintptr_t)"results.bin", 5, 11);
}
static int take(void* data, size_t bytes) { return !semihost(READ, jobs, (uintptr_t)data, bytes); }
static void give(const void* data, size_t bytes) {
  semihost(WRITE, results, (uintptr_t)data, bytes);
}

/* Blocks are freed in the reverse order. */
static uint8_t* unused = (uint8_t*)HEAP;
static inline void* malloc(size_t bytes) {
  return (unused += (bytes + 7) / 8 * 8) - (bytes + 7) / 8 * 8;
}
static inline void free(void* block) { unused = (uint8_t*)block; }

/* Marks the stack below its caller. Returns the bytes of it that were used since the last call. */
__attribute__((always_inline)) static inline double used_stack(void) {
  volatile uint32_t *top, *word;
  int deepest = 0;
  STACK_POINTER(top);
  for (word = top - 1; word > top - 8192; *word-- = 0x5a17c3e9)
    if (*word != 0x5a17c3e9) deepest = top - word;
  return 4 * deepest;
}

/* GCC asks these of any freestanding environment. */
void* memcpy(void* to, const void* from, size_t bytes) {
  while (bytes--) ((uint8_t*)to)[bytes] = ((const uint8_t*)from)[bytes];
  return to;
}
void* memset(void* to, int value, size_t bytes) {
  while (bytes--) ((uint8_t*)to)[bytes] = (uint8_t)value;
  return to;
}
