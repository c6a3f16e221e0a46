// C11's atomics. Each is a relaxed instruction of its scope, with a fence before it if it releases and one after it if
// it acquires. clang 19 cannot give PTX an order or a scope, so the instructions are written out.

#define SCOPED(scope, before, after, ...)                                           \
    if (scope == memory_scope_all_svm_devices) {                                    \
        __asm__ volatile(before ".sys" after : __VA_ARGS__ : "memory");             \
    } else if (scope == memory_scope_device) {                                      \
        __asm__ volatile(before ".gpu" after : __VA_ARGS__ : "memory");             \
    } else {                                                                        \
        __asm__ volatile(before ".cta" after : __VA_ARGS__ : "memory");             \
    }

BUILT_IN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    if (order == memory_order_seq_cst) {
        SCOPED(scope, "fence.sc", ";", :)
    } else if (order != memory_order_relaxed) {
        SCOPED(scope, "fence.acq_rel", ";", :)
    }
}

INTERNAL void release(memory_order order, memory_scope scope) {
    if (order != memory_order_acquire) atomic_work_item_fence(0, order, scope);
}

INTERNAL void acquire(memory_order order, memory_scope scope) {
    if (order != memory_order_release && order != memory_order_relaxed) atomic_work_item_fence(0, memory_order_acquire, scope);
}

// The generic address of an object. A generic pointer of OpenCL C 2.0 has the same symbol as a private one.
INTERNAL ulong address_of(volatile private void* object) { return (ulong)object; }
INTERNAL ulong address_of(volatile global void* object) { return (ulong)object; }
INTERNAL ulong address_of(volatile local void* object) {
    ulong address;
    __asm__("cvta.shared.u64 %0, %1;" : "=l"(address) : "l"(object));
    return address;
}

// The two forms of a function that leave out its scope, or its order too.
#define LIST(...) __VA_ARGS__
#define DEFAULTS(Result, name, parameters, arguments)                                  \
    BUILT_IN Result name##_explicit(LIST parameters, memory_order order) {             \
        return name##_explicit(LIST arguments, order, memory_scope_device);            \
    }                                                                                  \
    BUILT_IN Result name(LIST parameters) { return name##_explicit(LIST arguments, memory_order_seq_cst); }

// `R` is the constraint for a register of `T`.
#define UPDATE(space, T, R, name, instruction, operand)                                                              \
    BUILT_IN T name##_explicit(volatile space atomic_##T* object, T x, memory_order order, memory_scope scope) {     \
        T old;                                                                                                       \
        release(order, scope);                                                                                       \
        SCOPED(scope, "atom.relaxed", instruction " %0, [%1], %2;", "=" R(old) : "l"(address_of(object)), R(operand)) \
        acquire(order, scope);                                                                                       \
        return old;                                                                                                  \
    }                                                                                                                \
    DEFAULTS(T, name, (volatile space atomic_##T* object, T x), (object, x))

#define COMPARE(space, T, R, bits, name, expected_space)                                                             \
    BUILT_IN bool name##_explicit(volatile space atomic_##T* object, expected_space T* expected, T x,                \
                                  memory_order success, memory_order failure, memory_scope scope) {                  \
        const T wanted = *expected;                                                                                  \
        T old;                                                                                                       \
        release(success, scope);                                                                                     \
        SCOPED(scope, "atom.relaxed", ".cas.b" #bits " %0, [%1], %2, %3;",                                           \
               "=" R(old) : "l"(address_of(object)), R(wanted), R(x))                                                \
        const bool is_equal = AS_BITS_##bits(old) == AS_BITS_##bits(wanted);                                         \
        acquire(is_equal ? success : failure, scope);                                                                \
        if (!is_equal) *expected = old;                                                                              \
        return is_equal;                                                                                             \
    }                                                                                                                \
    BUILT_IN bool name##_explicit(volatile space atomic_##T* object, expected_space T* expected, T x,                \
                                  memory_order success, memory_order failure) {                                      \
        return name##_explicit(object, expected, x, success, failure, memory_scope_device);                          \
    }                                                                                                                \
    BUILT_IN bool name(volatile space atomic_##T* object, expected_space T* expected, T x) {                         \
        return name##_explicit(object, expected, x, memory_order_seq_cst, memory_order_seq_cst);                     \
    }
#define AS_BITS_32 as_uint
#define AS_BITS_64 as_ulong
#define COMPARES(...) COMPARE(__VA_ARGS__, private) COMPARE(__VA_ARGS__, local) COMPARE(__VA_ARGS__, global)

#define ATOMIC(space, T, R, bits)                                                                                    \
    BUILT_IN void atomic_init(volatile space atomic_##T* object, T x) { *(space T*)object = x; }                     \
    BUILT_IN T atomic_load_explicit(volatile space atomic_##T* object, memory_order order, memory_scope scope) {     \
        T x;                                                                                                         \
        release(order, scope);                                                                                       \
        SCOPED(scope, "ld.relaxed", ".b" #bits " %0, [%1];", "=" R(x) : "l"(address_of(object)))                     \
        acquire(order, scope);                                                                                       \
        return x;                                                                                                    \
    }                                                                                                                \
    BUILT_IN void atomic_store_explicit(volatile space atomic_##T* object, T x, memory_order order, memory_scope scope) { \
        release(order, scope);                                                                                       \
        SCOPED(scope, "st.relaxed", ".b" #bits " [%0], %1;", : "l"(address_of(object)), R(x))                        \
    }                                                                                                                \
    DEFAULTS(T, atomic_load, (volatile space atomic_##T* object), (object))                                          \
    DEFAULTS(void, atomic_store, (volatile space atomic_##T* object, T x), (object, x))                              \
    UPDATE(space, T, R, atomic_exchange, ".exch.b" #bits, x)                                                         \
    COMPARES(space, T, R, bits, atomic_compare_exchange_strong)                                                      \
    COMPARES(space, T, R, bits, atomic_compare_exchange_weak)

#define ATOMIC_INTEGER(space, T, R, sign, bits)                 \
    ATOMIC(space, T, R, bits)                                   \
    UPDATE(space, T, R, atomic_fetch_add, ".add.u" #bits, x)    \
    UPDATE(space, T, R, atomic_fetch_sub, ".add.u" #bits, (T)-(ulong)x) \
    UPDATE(space, T, R, atomic_fetch_and, ".and.b" #bits, x)    \
    UPDATE(space, T, R, atomic_fetch_or, ".or.b" #bits, x)      \
    UPDATE(space, T, R, atomic_fetch_xor, ".xor.b" #bits, x)    \
    UPDATE(space, T, R, atomic_fetch_min, ".min." sign #bits, x) \
    UPDATE(space, T, R, atomic_fetch_max, ".max." sign #bits, x)

#define ATOMICS(space)                                                                                               \
    ATOMIC_INTEGER(space, int, "r", "s", 32)                                                                         \
    ATOMIC_INTEGER(space, uint, "r", "u", 32)                                                                        \
    ATOMIC_INTEGER(space, long, "l", "s", 64)                                                                        \
    ATOMIC_INTEGER(space, ulong, "l", "u", 64)                                                                       \
    ATOMIC(space, float, "f", 32)                                                                                    \
    ATOMIC(space, double, "d", 64)                                                                                   \
    BUILT_IN bool atomic_flag_test_and_set_explicit(volatile space atomic_flag* flag, memory_order order, memory_scope scope) { \
        return atomic_exchange_explicit(flag, 1, order, scope);                                                      \
    }                                                                                                                \
    BUILT_IN void atomic_flag_clear_explicit(volatile space atomic_flag* flag, memory_order order, memory_scope scope) { \
        atomic_store_explicit(flag, 0, order, scope);                                                                \
    }                                                                                                                \
    DEFAULTS(bool, atomic_flag_test_and_set, (volatile space atomic_flag* flag), (flag))                             \
    DEFAULTS(void, atomic_flag_clear, (volatile space atomic_flag* flag), (flag))

ATOMICS(global)
ATOMICS(local)
ATOMICS(private)
