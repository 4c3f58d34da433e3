/* An instruction's length, from length.c, and its form, which iced-x86 is asked for once. */

#ifndef ISAFORGE_DECODER_H
#define ISAFORGE_DECODER_H

#include "native.h"
#include <stdatomic.h>

typedef struct {
    uint64_t low, high; /* the bits of its traits */
    enum role role;
} Form;

/* Most instructions are `is_simple`, and each of those is measured only once. */
typedef struct {
    uint8_t length; /* without REX; 0 until met */
    uint8_t target;
    uint16_t form;
} Simple;

/* What iced-x86 has said so far, shared by all threads. Only the holder of the GIL adds to it. */
enum { MOST_FORMS = 4096 };
extern Form forms[MOST_FORMS];
extern _Atomic uint16_t form_of_key[1 << KEY_BITS]; /* index + 1; 0 until asked */
extern _Atomic Simple simple[2][1 << 16];

typedef struct {
    const uint8_t *code;
    uint64_t address, end;
    PyObject *classify;
    PyThreadState *released; /* NULL while the GIL is held */
    uint64_t hold_until;
    bool failed;
} Decoder;

/* Takes the GIL if it is not held, and keeps it. */
const Form *ask(Decoder *self, const uint8_t *window, uint32_t key, uint64_t at);

static inline int32_t simple_distance(const uint8_t *opcode, Simple known)
{
    if (known.target == MEMORY_TARGET)
        return int32_at(opcode + 2);
    return known.length < 5 ? (int8_t)opcode[1] : int32_at(opcode + known.length - 4);
}

/* The instruction at `at`, which must end by `limit`. */
static inline const Form *decode(Decoder *self, uint64_t at, uint64_t limit, Shape *shape)
{
    uint8_t padded[WINDOW];
    const uint8_t *window = self->code + (at - self->address);
    if (self->end - at < WINDOW) {
        memset(padded, 0, WINDOW);
        window = memcpy(padded, window, self->end - at);
    }
    unsigned rex = window[0] >> 4 == 4;
    const uint8_t *opcode = window + rex;
    _Atomic Simple *memo = &simple[rex & window[0] >> 3][opcode[0] << 8 | opcode[1]];
    Simple known = atomic_load_explicit(memo, memory_order_acquire);
    if (known.length) {
        *shape = (Shape){.length = rex + known.length, .target = known.target};
        if (known.target != NO_TARGET)
            shape->distance = simple_distance(opcode, known);
        return shape->length > limit - at ? forms : &forms[known.form];
    }
    *shape = measure(window);
    if (!shape->length || shape->length > limit - at)
        return forms;
    unsigned asked = atomic_load_explicit(&form_of_key[shape->key], memory_order_acquire);
    const Form *form = asked ? &forms[asked - 1] : ask(self, window, shape->key, at);
    if (is_simple(opcode) && !self->failed) {
        known = (Simple){shape->length - rex, shape->target, form - forms};
        atomic_store_explicit(memo, known, memory_order_release);
    }
    return form;
}

#endif
