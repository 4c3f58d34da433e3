/* How long an x86-64 instruction is. What it means is iced-x86's business, not this file's. */

#include "native.h"

/* What follows each opcode, sixteen opcodes a row. Capitals have a ModRM byte.
 *   .  nothing         b  1 byte       w  2 bytes      e  3 bytes      D  4 bytes
 *   z  2 or 4 bytes    v  2, 4 or 8    a  an address   j  rel8         r  rel32
 *   M  ModRM alone     T, U  as B, Z for TEST, else as M               C  ModRM, always registers
 *   p  a prefix        x  an escape to another map */
static const char ONE_BYTE[] =
    "MMMMbz..MMMMbz.x" "MMMMbz..MMMMbz.." "MMMMbzp.MMMMbzp." "MMMMbzp.MMMMbzp."
    "pppppppppppppppp" "................" "..xMppppzZbB...." "jjjjjjjjjjjjjjjj"
    "BZ.BMMMMMMMMMMMM" "................" "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..b.." "MMMM....MMMMMMMM" "jjjjbbbbrr.j...." "p.pp..TU......MM";
static const char TWO_BYTE[] =
    "MMMM.........M.B" "MMMMMMMMMMMMMMMM" "CCCC....MMMMMMMM" "........x.x....."
    "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "BBBBMMM.MM..MMMM"
    "rrrrrrrrrrrrrrrr" "MMMMMMMMMMMMMMMM" "...MBMMM...MBMMM" "MMMMMMMMMMBMMMMM"
    "MMBMBBBM........" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM" "MMMMMMMMMMMMMMMM";

/* Every pair of an encoding and an opcode map. */
enum space {
    LEGACY, LEGACY_0F, LEGACY_0F38, LEGACY_0F3A, AMD_3DNOW,
    VEX_1, VEX_2, VEX_3, EVEX_1, EVEX_2, EVEX_3, EVEX_5, EVEX_6, XOP_8, XOP_9, XOP_A, NO_SPACE,
};
enum { HAS_66 = 1, HAS_F3 = 2, HAS_F2 = 4 };

typedef struct {
    const uint8_t *next;
    enum space space;
    unsigned opcode, prefixes, wide;
    unsigned variant; /* the vector length, or the register that is part of a few opcodes */
    bool short_address;
    char operands;
} Opcode;

static inline void read_prefixes(Opcode *op)
{
    const uint8_t *limit = op->next + LONGEST_INSTRUCTION;
    /* Half of all instructions have just a REX prefix, too often to be left to a branch. */
    bool starts_with_rex = *op->next >> 4 == 4;
    unsigned rex = starts_with_rex ? *op->next : 0;
    op->next += starts_with_rex;
    while (ONE_BYTE[*op->next] == 'p' && op->next < limit) {
        unsigned byte = *op->next++;
        rex = byte >> 4 == 4 ? byte : 0; /* REX counts only as the last prefix */
        if (byte == 0x66)
            op->prefixes |= HAS_66;
        else if (byte == 0x67)
            op->short_address = true;
        else if (byte == 0xF2 || byte == 0xF3)
            op->prefixes = (op->prefixes & HAS_66) | (byte == 0xF2 ? HAS_F2 : HAS_F3);
    }
    op->wide = rex >> 3 & 1;
    op->variant = *op->next == 0x90 && rex & 1; /* XCHG R8, and no NOP */
}

static void read_0f(Opcode *op)
{
    op->space = LEGACY_0F;
    op->opcode = *op->next++;
    op->operands = TWO_BYTE[op->opcode];
    if (op->operands == 'x') {
        op->space = op->opcode == 0x38 ? LEGACY_0F38 : LEGACY_0F3A;
        op->operands = op->opcode == 0x38 ? 'M' : 'B';
        op->opcode = *op->next++;
    } else if (op->opcode == 0x0F) {
        op->space = AMD_3DNOW;
    } else if (op->opcode == 0x78 && op->prefixes && !(op->prefixes & HAS_F3)) {
        op->operands = 'W'; /* EXTRQ and INSERTQ */
    }
}

/* VEX, EVEX and XOP: `op->opcode` holds the escape byte. */
static void read_vector(Opcode *op)
{
    static const uint8_t EVEX[] = {NO_SPACE, EVEX_1, EVEX_2, EVEX_3, NO_SPACE, EVEX_5, EVEX_6};
    static const uint8_t PREFIXES[] = {0, HAS_66, HAS_F3, HAS_F2};
    unsigned escape = op->opcode;
    unsigned map = escape == 0xC5 ? 1 : *op->next++ & (escape == 0x62 ? 15 : 31);
    unsigned fields = *op->next++;
    op->prefixes = PREFIXES[fields & 3];
    op->wide = escape != 0xC5 && fields >> 7;
    op->variant = fields >> 2 & 1;
    if (escape == 0x62) {
        op->space = map < sizeof EVEX && fields & 4 ? EVEX[map] : NO_SPACE;
        op->variant = *op->next++ >> 4 & 7;
    } else if (escape == 0x8F) {
        op->space = map <= 10 ? XOP_8 + map - 8 : NO_SPACE;
    } else {
        op->space = map >= 1 && map <= 3 ? VEX_1 + map - 1 : NO_SPACE;
    }
    op->opcode = *op->next++;
    if (op->space == VEX_1 && op->opcode == 0x77)
        op->operands = '.'; /* VZEROUPPER */
    else if (map == 3 || map == 8 || (map == 1 && TWO_BYTE[op->opcode] == 'B'))
        op->operands = 'B';
    else
        op->operands = map == 10 ? 'D' : 'M';
}

/* Whether the low bits of a ModRM byte that names a register choose between instructions. */
static inline bool register_is_opcode(const Opcode *op)
{
    unsigned code = op->opcode;
    if (op->space == LEGACY)
        return code >> 3 == 0xD8 >> 3 || code == 0xC6 || code == 0xC7;
    if (op->space == LEGACY_0F)
        return code == 0x01 || code == 0x1E || code == 0xAE || code == 0xA6 || code == 0xA7;
    return op->space == LEGACY_0F3A && code == 0xF0;
}

/* Step over ModRM, SIB and displacement, if there are any, in arithmetic that needs no branch.
 * Return the part of ModRM that can choose the opcode. */
static inline unsigned read_modrm(Opcode *op, Shape *shape)
{
    unsigned present = (unsigned)(op->operands - 'A') < 26;
    unsigned modrm = op->next[0], mod = modrm >> 6, base = modrm & 7;
    unsigned in_memory = present & (mod != 3) & (op->operands != 'C');
    unsigned has_sib = in_memory & (base == 4);
    unsigned no_base = (mod == 0) & ((has_sib ? op->next[1] & 7 : base) == 5);
    if (in_memory & no_base & !has_sib & !op->short_address) {
        shape->target = MEMORY_TARGET;
        shape->distance = int32_at(op->next + 1);
    }
    if (register_is_opcode(op) && !in_memory)
        op->variant = base;
    op->next += present + has_sib + in_memory * ((mod == 1) + 4 * ((mod == 2) | no_base));
    return present * (!in_memory << 3 | (modrm >> 3 & 7));
}

static inline unsigned immediate_size(const Opcode *op, unsigned reg)
{
    /* By operand size: 32 bits, 16 bits, 64 bits. */
    static const uint8_t SIZES[128][3] = {
        ['b'] = {1, 1, 1}, ['B'] = {1, 1, 1}, ['j'] = {1, 1, 1}, ['T'] = {1, 1, 1},
        ['w'] = {2, 2, 2}, ['W'] = {2, 2, 2}, ['e'] = {3, 3, 3}, ['r'] = {4, 4, 4},
        ['D'] = {4, 4, 4}, ['z'] = {4, 2, 4}, ['Z'] = {4, 2, 4}, ['U'] = {4, 2, 4},
        ['v'] = {4, 2, 8},
    };
    if (op->operands == 'a')
        return op->short_address ? 4 : 8;
    if ((op->operands == 'T' || op->operands == 'U') && reg >= 2)
        return 0;
    return SIZES[(int)op->operands][op->wide << 1 | (op->prefixes & HAS_66 & !op->wide)];
}

bool is_simple(const uint8_t opcode[2])
{
    char operands = ONE_BYTE[opcode[0]];
    if (opcode[0] == 0x0F)
        return TWO_BYTE[opcode[1]] == 'r';
    bool sib_tells_length = (unsigned)(operands - 'A') < 26 && (opcode[1] & 0xC7) == 4;
    bool may_be_another = opcode[0] == 0x8F || opcode[0] == 0x90; /* XOP; XCHG R8 */
    return operands != 'p' && operands != 'x' && !sib_tells_length && !may_be_another;
}

Shape measure(const uint8_t window[WINDOW])
{
    Shape shape = {0};
    Opcode op = {.next = window, .space = LEGACY};
    read_prefixes(&op);
    op.opcode = *op.next++;
    op.operands = ONE_BYTE[op.opcode];
    if (op.opcode == 0x0F)
        read_0f(&op);
    else if (op.operands == 'x' || (op.opcode == 0x8F && (*op.next & 31) >= 8))
        read_vector(&op);
    if (op.space == NO_SPACE)
        return shape;

    unsigned modrm = read_modrm(&op, &shape);
    if (op.operands == 'j' || op.operands == 'r') {
        shape.target = BRANCH_TARGET;
        shape.distance = op.operands == 'j' ? (int8_t)*op.next : int32_at(op.next);
    }
    if (op.space == AMD_3DNOW)
        op.opcode = *op.next; /* its opcode comes last */
    unsigned length = (unsigned)(op.next - window) + immediate_size(&op, modrm & 7);
    shape.length = length <= LONGEST_INSTRUCTION ? length : 0;
    shape.key = (uint32_t)op.space << 19 | op.variant << 16 | op.prefixes << 13 | op.wide << 12
              | op.opcode << 4 | modrm;
    return shape;
}

bool is_tzcnt(uint32_t key)
{
    return key >> 19 == LEGACY_0F && key >> 13 & HAS_F3 && (key >> 4 & 0xFF) == 0xBC;
}
