// An LD_PRELOAD library that lends AVX-512 IFMA to a CPU with AVX-512 F, DQ and VL. Linux only.
//
// CPUID is made to fault, and its answer gains the IFMA bit. A vpmadd52luq or vpmadd52huq faults
// once: it is then overwritten, in this process's memory, by a jump to a stub that gives the same
// result with other instructions. Everything else in the program runs as it was built.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CANNOT_EMULATE = 77 };

static void give_up(const char *cause, int status) {
    dprintf(STDERR_FILENO, "cannot emulate IFMA: %s\n", cause);
    _exit(status);
}

// Instructions, in the EVEX encoding (Intel's manual, volume 2, section 2.7)

enum { EVEX = 0x62, JUMP = 0xe9, FS_SEGMENT = 0x64, ILLEGAL = 0x06, JUMP_LENGTH = 5 };

// Bits of the fourth byte. Between registers, the width's bits may give a rounding instead.
enum { BROADCAST = 0x10, ZMM = 0x40, TOWARD_ZERO = 0x70, NO_EXCEPTIONS = 0x10 };

// All of these have 64-bit lanes, and the prefix 66 unless they have F3.
typedef struct { uint8_t map, code, has_f3; } Opcode;
static const Opcode LOAD = {1, 0x6f}, STORE = {1, 0x7f}, AND = {1, 0xdb}, ADD = {1, 0xd4},
    MULTIPLY = {2, 0x40}, MULTIPLY_DOUBLES = {1, 0x59}, SPLAT = {2, 0x59},
    TO_DOUBLE = {1, 0x7a, true}, FROM_DOUBLE = {1, 0x78},
    MADD_LOW = {2, 0xb4}, MADD_HIGH = {2, 0xb5};

// The last operand, a register or an address, as it is encoded.
typedef struct {
    uint8_t segment, high_bits, length, bytes[6];
} Operand;

// sum += half of factor·operand
typedef struct {
    int sum, factor, options;
    bool is_high;
    Operand operand;
} Madd;

static bool is_relative(const Operand *operand) { return (operand->bytes[0] & 0xc7) == 0x05; }

static int operand_length(const uint8_t *bytes) {
    int mode = bytes[0] >> 6, base = bytes[0] & 7;
    if (mode == 3) return 1;
    bool has_index = base == 4;
    if (has_index) base = bytes[1] & 7;
    return 1 + has_index + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool decode(const uint8_t *code, Madd *madd) {
    if (code[0] != EVEX || (code[1] & 0x0f) != MADD_LOW.map) return false;
    if ((code[2] & 0x87) != 0x85) return false;
    if (code[4] != MADD_LOW.code && code[4] != MADD_HIGH.code) return false;
    *madd = (Madd){
        .sum = (code[5] >> 3 & 7) | (~code[1] >> 4 & 8) | (~code[1] & 16),
        .factor = (~code[2] >> 3 & 15) | (~code[3] & 8) << 1,
        .options = code[3] & ~8,
        .is_high = code[4] == MADD_HIGH.code,
        .operand = {.high_bits = code[1] & 0x60, .length = operand_length(code + 5)},
    };
    memcpy(madd->operand.bytes, code + 5, madd->operand.length);
    return true;
}

static Operand zmm(int number) {
    return (Operand){.high_bits = ~number << 2 & 0x60, .length = 1, .bytes = {0xc0 | (number & 7)}};
}

static bool is_zmm(const Operand *operand, int number) {
    Operand other = zmm(number);
    return (operand->bytes[0] & 0xc7) == other.bytes[0] && operand->high_bits == other.high_bits;
}

// Stubs keep their data beside the thread pointer, and so need no stack, flag or general register.
static __thread struct {
    _Alignas(64) uint64_t saved[2][8];
    uint64_t low_52_bits;
    double over_2_to_52;
} scratch __attribute__((tls_model("initial-exec"))) = {{{0}}, (1ull << 52) - 1, 0x1p-52};

static Operand in_scratch(const void *field) {
    Operand operand = {FS_SEGMENT, .high_bits = 0x60, .length = 6, .bytes = {0x04, 0x25}};
    int32_t offset = (const char *)field - (const char *)__builtin_thread_pointer();
    memcpy(operand.bytes + 2, &offset, sizeof offset);
    return operand;
}

// Stubs

enum { ARENA_SIZE = 16 << 20, LONGEST_STUB = 256, REACH = 1 << 30 };

// Where the next stub goes.
static uint8_t *cursor, *arena_end;

static void reserve_near(const uint8_t *site) {
    if (cursor && arena_end - cursor >= LONGEST_STUB && labs(cursor - site) < REACH) return;
    for (intptr_t offset = -REACH / 2; offset < REACH / 2; offset += ARENA_SIZE) {
        intptr_t wanted = ((intptr_t)site + offset) & -ARENA_SIZE;
        if (wanted <= 0) continue;
        cursor = mmap((void *)wanted, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (cursor == MAP_FAILED) continue;
        arena_end = cursor + ARENA_SIZE;
        return;
    }
    give_up("no executable memory within reach of the code", CANNOT_EMULATE);
}

// Makes the instruction that ends at `end` refer to `target`.
static void aim(uint8_t *end, const uint8_t *target) {
    int32_t distance = target - end;
    if (distance != target - end) give_up("an operand is out of a stub's reach", EXIT_FAILURE);
    memcpy(end - sizeof distance, &distance, sizeof distance);
}

// An instruction with only two operands has 0 as its `first`.
static void emit(Opcode opcode, int options, int result, int first, Operand last) {
    if (last.segment) *cursor++ = last.segment;
    *cursor++ = EVEX;
    *cursor++ = (~result & 8) << 4 | last.high_bits | (~result & 16) | opcode.map;
    *cursor++ = (opcode.has_f3 ? 0x86 : 0x85) | (~first & 15) << 3;
    *cursor++ = options | (~first & 16) >> 1;
    *cursor++ = opcode.code;
    memcpy(cursor, last.bytes, last.length);
    *cursor = (*cursor & 0xc7) | (result & 7) << 3;
    cursor += last.length;
}

static int spare_register(const Madd *madd, int below) {
    do below--;
    while (below == madd->sum || below == madd->factor || is_zmm(&madd->operand, below));
    return below;
}

static void emit_stub(const Madd *madd, const uint8_t *next_instruction) {
    int a = spare_register(madd, 32), b = spare_register(madd, a);
    emit(STORE, ZMM, a, 0, in_scratch(scratch.saved[0]));
    emit(STORE, ZMM, b, 0, in_scratch(scratch.saved[1]));

    emit(SPLAT, ZMM, b, 0, in_scratch(&scratch.low_52_bits));
    emit(AND, ZMM, a, b, zmm(madd->factor));
    // vpandq reads its operand exactly as vpmadd52 does, so the encoding carries over.
    emit(AND, madd->options, b, b, madd->operand);
    if (is_relative(&madd->operand)) {
        int32_t distance;
        memcpy(&distance, madd->operand.bytes + 1, sizeof distance);
        aim(cursor, next_instruction + distance);
    }

    if (madd->is_high) {
        // A product below 2¹⁰⁴, cut to a double's 53 bits, loses nothing from bit 52 up.
        emit(TO_DOUBLE, ZMM, a, 0, zmm(a));
        emit(TO_DOUBLE, ZMM, b, 0, zmm(b));
        emit(MULTIPLY_DOUBLES, TOWARD_ZERO, a, a, zmm(b));
        emit(MULTIPLY_DOUBLES, ZMM | BROADCAST, a, a, in_scratch(&scratch.over_2_to_52));
        emit(FROM_DOUBLE, NO_EXCEPTIONS, a, 0, zmm(a));
    } else {
        emit(MULTIPLY, ZMM, a, a, zmm(b));
        emit(AND, ZMM | BROADCAST, a, a, in_scratch(&scratch.low_52_bits));
    }
    emit(ADD, madd->options & ~BROADCAST, madd->sum, madd->sum, zmm(a));

    emit(LOAD, ZMM, a, 0, in_scratch(scratch.saved[0]));
    emit(LOAD, ZMM, b, 0, in_scratch(scratch.saved[1]));
    *cursor = JUMP;
    aim(cursor += JUMP_LENGTH, next_instruction);
}

static void protect(uint8_t *site, int protection) {
    uint8_t *page = site - (uintptr_t)site % 4096;
    if (mprotect(page, site + JUMP_LENGTH - page, protection))
        give_up("code may not be changed here", CANNOT_EMULATE);
}

static void divert(uint8_t *site, const Madd *madd) {
    reserve_near(site);
    const uint8_t *stub = cursor;
    emit_stub(madd, site + 5 + madd->operand.length);

    // Until the jump is whole, another thread that comes here faults, and waits for the lock.
    protect(site, PROT_READ | PROT_WRITE | PROT_EXEC);
    *site = ILLEGAL;
    atomic_thread_fence(memory_order_seq_cst);
    aim(site + JUMP_LENGTH, stub);
    atomic_thread_fence(memory_order_seq_cst);
    *site = JUMP;
    protect(site, PROT_READ | PROT_EXEC);
}

// Faults

static bool mend_madd(uint8_t *site) {
    static atomic_flag lock = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&lock)) sched_yield();
    Madd madd;
    if (decode(site, &madd)) divert(site, &madd);
    bool is_mended = *site == JUMP;
    atomic_flag_clear(&lock);
    return is_mended;
}

static bool allow_cpuid(bool is_allowed) {
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, (long)is_allowed) == 0;
}

static bool answer_cpuid(greg_t *registers) {
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    if (code[0] != 0x0f || code[1] != 0xa2) return false;
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(true);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(false);
    if (leaf == 7 && subleaf == 0) b |= bit_AVX512IFMA;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
    return true;
}

// Python's and Rust's runtimes set handlers for our two signals. Those are only noted, and take
// over at the first signal that is not ours.
static struct sigaction programs_action[NSIG];
static bool is_emulating;

#define LIBC(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static void on_fault(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    bool was_sent = info->si_code <= 0;
    if (number == SIGILL && !was_sent && mend_madd((uint8_t *)registers[REG_RIP])) return;
    if (number == SIGSEGV && info->si_code == SI_KERNEL && answer_cpuid(registers)) return;
    LIBC(sigaction)(number, &programs_action[number], NULL);
    // A fault comes again by itself.
    if (was_sent) raise(number);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    static __typeof__(&sigaction) real;
    if (!real) real = LIBC(sigaction);
    if (!is_emulating || (number != SIGILL && number != SIGSEGV))
        return real(number, action, previous);
    struct sigaction noted = programs_action[number];
    if (action) programs_action[number] = *action;
    if (previous) *previous = noted;
    return 0;
}

// A fault that is blocked ends the process, and some libraries' threads block every signal.
int pthread_sigmask(int how, const sigset_t *signals, sigset_t *previous) {
    static __typeof__(&pthread_sigmask) real;
    if (!real) real = LIBC(pthread_sigmask);
    if (!is_emulating || !signals) return real(how, signals, previous);
    sigset_t others = *signals;
    sigdelset(&others, SIGILL);
    sigdelset(&others, SIGSEGV);
    return real(how, &others, previous);
}

// exec lets CPUID run again, so each program starts here anew.
__attribute__((constructor)) static void start(void) {
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512ifma")) return;
    if (!__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        give_up("this CPU lacks AVX-512 DQ or VL", CANNOT_EMULATE);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigaction(SIGILL, &action, &programs_action[SIGILL]);
    sigaction(SIGSEGV, &action, &programs_action[SIGSEGV]);
    is_emulating = true;
    if (!allow_cpuid(false)) give_up("this system cannot make CPUID fault", CANNOT_EMULATE);
}
