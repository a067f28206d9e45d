// Every form of the two instructions against plain arithmetic, in several threads at once.
// It passes on a CPU with IFMA as it must under the emulator.
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LANES = 8, THREADS = 4, ROUNDS = 2000 };
static const uint64_t LOW_52_BITS = (1ull << 52) - 1;

typedef struct {
    uint64_t zmm[32][LANES], memory[5 * LANES];
} State;

// The operand: a register's number, or one of these plus an index into `memory`.
enum { MEMORY = 100, BROADCAST = 200, CONSTANT = 300 };
typedef enum { UNMASKED, MERGING, ZEROING } Masking;

static const uint64_t constant[LANES] __attribute__((used)) = {
    -1, 1, 0xfffffffffffff, 1ull << 52, 0x123456789abcdef, 0x8000000000001, 0, 0xfedcba9876543210};

// name, instruction with its operands, lanes, sum, factor, operand, masking.
// %rax and %r9 point to `memory`, %r10 is 2, and the stack has a copy of `memory[0]`.
#define FORMS(X)                                                                                  \
    X(registers, "%%zmm2, %%zmm1, %%zmm0", 8, 0, 1, 2, UNMASKED)                                  \
    X(high_registers, "%%zmm29, %%zmm30, %%zmm31", 8, 31, 30, 29, UNMASKED)                       \
    X(mixed_registers, "%%zmm31, %%zmm9, %%zmm20", 8, 20, 9, 31, UNMASKED)                        \
    X(other_registers, "%%zmm12, %%zmm21, %%zmm13", 8, 13, 21, 12, UNMASKED)                      \
    X(one_register, "%%zmm17, %%zmm17, %%zmm17", 8, 17, 17, 17, UNMASKED)                         \
    X(merging, "%%zmm2, %%zmm1, %%zmm0%{%%k3%}", 8, 0, 1, 2, MERGING)                             \
    X(zeroing, "%%zmm2, %%zmm1, %%zmm0%{%%k3%}%{z%}", 8, 0, 1, 2, ZEROING)                        \
    X(ymm, "%%ymm18, %%ymm4, %%ymm5%{%%k3%}", 4, 5, 4, 18, MERGING)                               \
    X(xmm, "%%xmm6, %%xmm24, %%xmm7", 2, 7, 24, 6, UNMASKED)                                      \
    X(memory, "(%%rax), %%zmm1, %%zmm0", 8, 0, 1, MEMORY, UNMASKED)                               \
    X(short_offset, "128(%%r9), %%zmm1, %%zmm0", 8, 0, 1, MEMORY + 16, UNMASKED)                  \
    X(long_offset, "24(%%rax), %%zmm1, %%zmm0%{%%k3%}%{z%}", 8, 0, 1, MEMORY + 3, ZEROING)        \
    X(indexed, "64(%%r9,%%r10,8), %%zmm1, %%zmm0", 8, 0, 1, MEMORY + 10, UNMASKED)                \
    X(no_base, "8(,%%r9,1), %%zmm1, %%zmm0", 8, 0, 1, MEMORY + 1, UNMASKED)                       \
    X(ymm_memory, "32(%%rax), %%ymm1, %%ymm0", 4, 0, 1, MEMORY + 4, UNMASKED)                     \
    X(broadcast, "40(%%rax)%{1to8%}, %%zmm1, %%zmm0%{%%k3%}", 8, 0, 1, BROADCAST + 5, MERGING)    \
    X(xmm_broadcast, "8(%%rax)%{1to2%}, %%xmm1, %%xmm0", 2, 0, 1, BROADCAST + 1, UNMASKED)        \
    X(stack, "-8(%%rsp)%{1to8%}, %%zmm1, %%zmm0", 8, 0, 1, BROADCAST, UNMASKED)                   \
    X(relative, "constant(%%rip), %%zmm1, %%zmm0", 8, 0, 1, CONSTANT, UNMASKED)

#define EACH_REGISTER(line)                                                                       \
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
    line "\n.endr\n"
#define LOAD_ALL EACH_REGISTER("vmovdqu64 64 * \\n(%%rdi), %%zmm\\n")
#define SAVE_ALL EACH_REGISTER("vmovdqu64 %%zmm\\n, 64 * \\n(%%rdi)")

// A function of its own, so the compiler keeps nothing in vector registers or below the stack.
#define RUN(name, instruction)                                                                    \
    static __attribute__((noinline)) void name(State *state, unsigned mask) {                     \
        __asm__ volatile("kmovw %%esi, %%k3\n mov %%rax, %%r9\n mov $2, %%r10\n"                  \
                         "mov (%%rax), %%r11\n mov %%r11, -8(%%rsp)\n"                            \
                         LOAD_ALL instruction "\n" SAVE_ALL                                       \
                         : : "D"(state), "S"(mask), "a"(state->memory)                            \
                         : "r9", "r10", "r11", "memory");                                         \
    }
#define DEFINE(name, operands, ...)                                                               \
    RUN(name##_low, "vpmadd52luq " operands) RUN(name##_high, "vpmadd52huq " operands)
FORMS(DEFINE)

typedef struct {
    const char *name;
    void (*run[2])(State *, unsigned);
    int lanes, sum, factor, operand;
    Masking masking;
} Form;

#define DESCRIBE(name, operands, ...) {#name, {name##_low, name##_high}, __VA_ARGS__},
static const Form forms[] = {FORMS(DESCRIBE)};

static uint64_t operand_of(const State *state, int operand, int lane) {
    if (operand >= CONSTANT) return constant[lane];
    if (operand >= BROADCAST) return state->memory[operand - BROADCAST];
    if (operand >= MEMORY) return state->memory[operand - MEMORY + lane];
    return state->zmm[operand][lane];
}

static void compute(State *state, const Form *form, bool is_high, unsigned mask) {
    for (int lane = 0; lane < LANES; lane++) {
        unsigned __int128 product = state->zmm[form->factor][lane] & LOW_52_BITS;
        product *= operand_of(state, form->operand, lane) & LOW_52_BITS;
        uint64_t *sum = &state->zmm[form->sum][lane];
        bool is_active = form->masking == UNMASKED || mask >> lane & 1;
        if (lane >= form->lanes || (!is_active && form->masking == ZEROING)) *sum = 0;
        else if (is_active) *sum += is_high ? product >> 52 : product & LOW_52_BITS;
    }
}

static uint64_t next(uint64_t *seed) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return *seed ^ *seed >> 32;
}

// Often a run of ones or of zeros, whose products lie next to a multiple of 2⁵².
static uint64_t next_word(uint64_t *seed) {
    uint64_t kind = next(seed), run = UINT64_MAX >> kind % 64;
    return (uint64_t[]){next(seed), next(seed), run, ~run}[kind >> 62];
}

static void *check_all(void *first_seed) {
    uint64_t seed = (uintptr_t)first_seed;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t words[sizeof(State) / sizeof(uint64_t)];
        for (size_t i = 0; i < sizeof words / sizeof *words; i++) words[i] = next_word(&seed);
        for (const Form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
            for (int is_high = 0; is_high < 2; is_high++) {
                unsigned mask = next(&seed) & 0xff;
                State actual, expected;
                memcpy(&actual, words, sizeof actual);
                expected = actual;
                form->run[is_high](&actual, mask);
                compute(&expected, form, is_high, mask);
                if (memcmp(&actual, &expected, sizeof actual) == 0) continue;
                printf("wrong: %s, %s half\n", form->name, is_high ? "high" : "low");
                exit(EXIT_FAILURE);
            }
        }
    }
    return NULL;
}

int main(void) {
    if (!__builtin_cpu_supports("avx512ifma")) return puts("CPUID shows no IFMA"), EXIT_FAILURE;
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, check_all, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    puts("all forms agree");
}
