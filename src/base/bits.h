// Small sets, of axes or loops, held as bits.
#ifndef TE_BASE_BITS_H
#define TE_BASE_BITS_H

// The index -1 is in no set.
static inline unsigned te_bit(int index) { return (unsigned)(1ULL << (index & 63)); }
static inline unsigned te_bits_below(int count) { return te_bit(count) - 1; }
static inline bool te_has_bit(unsigned set, int index) { return set & te_bit(index); }
static inline int te_bit_count(unsigned set) { return __builtin_popcount(set); }

// The lowest and the highest member, or -1 of the empty set.
static inline int te_first_bit(unsigned set) { return set ? __builtin_ctz(set) : -1; }
static inline int te_last_bit(unsigned set) { return set ? 31 - __builtin_clz(set) : -1; }

// Loops over the members of `set`, lowest first, as the int `index`.
#define TE_EACH_BIT(index, set)                                                                                        \
    for (int index = te_first_bit(set); (index) >= 0; (index) = te_first_bit((set) & ~te_bits_below((index) + 1)))

#endif
