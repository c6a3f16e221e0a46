// Cheap arithmetic that decides every element which is clear of the tolerance's edge, right or wrong. A vector with an
// element near the edge, or with a reference that is huge or not finite, stays in doubt.
#pragma once

#include "job.cuh"
#include "packed.cuh"

INLINE float larger(float a, float b) { return fmaxf(a, b); }
INLINE double larger(double a, double b) { return b > a ? b : a; }
INLINE int sign_word(float value) { return __float_as_int(value); }
INLINE int sign_word(double value) { return __double2hiint(value); }
INLINE float smaller(float a, float b) { return fminf(a, b); }
INLINE double smaller(double a, double b) { return b < a ? b : a; }
INLINE const Edge<float>& edge_in(const Job& job, float) { return job.narrow; }
INLINE const Edge<double>& edge_in(const Job& job, double) { return job.wide; }
INLINE float fma_up(float a, float b, float c) { return __fmaf_ru(a, b, c); }
INLINE double fma_up(double a, double b, double c) { return __fma_ru(a, b, c); }

INLINE float reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

INLINE double reciprocal(double value) {
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(value));
    return value;
}

// One thread's statistics over the vectors that it could decide. It meets them in order.
template <Dtype T, bool BY_STEPS> struct Screen {
    typedef Packed<T> Vector;
    typedef typename Vector::Word Word;
    typedef typename Vector::Real Real;

    Real max_error = 0, max_ratio = 0, max_reference = 0, needed = 0, worst_error = 0;
    // For floats and 32-bit integers this stands in for `max_reference`, as it is cheaper or more exact.
    Word max_ordinal = 0;
    // `first` and `worst` are the tickets of those mismatches' vectors.
    u32 mismatches = 0, first = ~0u, worst = 0;

    // False if the vector is in doubt, and so has not been counted.
    INLINE bool decide(const Job& job, const Vector& a, const Vector& r, u32 ticket) {
        Word special = 0, larger_reference = 0, wrong[Vector::WORDS], any_wrong = 0;
#pragma unroll
        for (u32 word = 0; word < Vector::WORDS; word++) {
            wrong[word] = a.above(word, first_special(T) - 1);
            special |= wrong[word];
            if (BY_STEPS) wrong[word] |= a.beyond(r, word, Word(job.steps));
            any_wrong |= wrong[word];
            larger_reference |= r.above(word, max_ordinal);
        }
        // Records soon become rare, and to rule one out costs less than to keep a maximum.
        if (larger_reference & Vector::HIGH) {
            if (r.max_ordinal() >= Vector::LIMIT) return false;
            max_ordinal = r.max_ordinal();
        }

        const Edge<Real>& edge = edge_in(job, Real());
        Real errors[Vector::LEN], needs[Vector::LEN], error = max_error, ratio = max_ratio, need = 0;
        // The reciprocal is approximate, so a ratio must be clearly larger to count as a record.
        Real record = ratio * Real(1 + 0x1p-19);
        int larger_ratio = 0;
#pragma unroll
        for (u32 i = 0; i < Vector::LEN; i++) {
            errors[i] = a.error(r, i);
            needs[i] = fma_up(-edge.rtol, r.magnitude(i), errors[i]);
            error = larger(error, errors[i]);
            larger_ratio |= sign_word(fma(record, r.magnitude(i), -errors[i]));
            if constexpr (Vector::IS_INT32) max_ordinal = max(max_ordinal, r.distance(i, 0));
            else if constexpr (!is_float(T)) max_reference = larger(max_reference, r.magnitude(i));
            if (!BY_STEPS) need = i == 0 ? needs[0] : larger(need, needs[i]);
        }
        if (larger_ratio < 0) {
            Real lifted = 0;
#pragma unroll
            for (u32 i = 0; i < Vector::LEN; i++) {
                lifted = larger(lifted, errors[i] * reciprocal(r.magnitude(i) * Real(Vector::LIFT)));
            }
            ratio = larger(ratio, lifted * Real(Vector::LIFT));
        }

        if ((any_wrong & Vector::HIGH) || (!BY_STEPS && need > edge.passing)) {
            auto is_flagged = [&](u32 i) {
                return wrong[i / Vector::LANES] >> (i % Vector::LANES * Vector::BITS) & sign_bit(T);
            };
            Real largest = worst_error;
            if constexpr (BY_STEPS) {
#pragma unroll
                for (Word lanes : wrong) {
                    mismatches += Vector::LANES == 1 ? lanes >> (Vector::BITS - 1) : __popc(lanes & Vector::HIGH);
                }
                if (error > largest) {
#pragma unroll
                    for (u32 i = 0; i < Vector::LEN; i++) if (is_flagged(i)) largest = larger(largest, errors[i]);
                }
            } else {
                // The NaN of e4m3 alone decodes as a number.
                if (T == E4M3 && (special & Vector::HIGH)) {
#pragma unroll
                    for (u32 i = 0; i < Vector::LEN; i++) if (is_flagged(i)) needs[i] = infinity();
                }
                // Counting in floats spares the unit that compares, which is the busy one.
                float count = 0;
                Real closest = infinity();
#pragma unroll
                for (u32 i = 0; i < Vector::LEN; i++) {
                    if (needs[i] <= edge.passing) continue;
                    count += 1;
                    largest = larger(largest, errors[i]);
                    closest = smaller(closest, needs[i] - edge.margin * errors[i]);
                }
                if (closest <= edge.failing) return false;
                mismatches += u32(count);
            }
            if (special & Vector::HIGH) largest = error = ratio = infinity();
            first = min(first, ticket);
            if (largest > worst_error) worst_error = largest, worst = ticket;
        }
        max_error = error;
        max_ratio = ratio;
        if (!BY_STEPS) needed = larger(needed, need);
        return true;
    }

    template <class IndexOf> INLINE Tally tally(IndexOf index_of) const {
        auto unscaled = [](Real value) { return to_bits(value / Vector::SCALE); };
        double integer = Vector::IS_INT32 ? double(max_ordinal) : max_reference;
        u64 reference = to_bits(is_float(T) ? to_double(T, max_ordinal) : integer);
        return {mismatches, unscaled(worst_error), mismatches ? ~index_of(worst) : 0, mismatches ? ~index_of(first) : 0,
                unscaled(max_error), to_bits(max_ratio), reference, reference, 0, unscaled(needed)};
    }
};
