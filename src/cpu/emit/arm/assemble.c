/* From allocated instructions, moves and jumps to AArch64 words. */
#include <string.h>

#include "cpu/emit/arm/words.h"

enum {
  NEAR = 1 << 20,           /* how far conditional jumps and loads of literals reach */
  MOST_BYTES_PER_STEP = 32, /* for an instruction, a move or a spill */
};

static void put(plait_assembler *as, uint32_t word) {
  memcpy(as->code + as->size, &word, sizeof word);
  as->size += (int)sizeof word;
}

static void put_with(plait_assembler *as, uint32_t word, int d, int n, int m) {
  put(as, word | (uint32_t)(d | n << 5 | m << 16));
}

static void load_integer(plait_assembler *as, int to, uint64_t bits) {
  uint32_t word = ARM_MOVZ;
  for (unsigned i = 0; i < 4; i++) {
    uint32_t quarter = (uint16_t)(bits >> 16 * i);
    if (!quarter && (bits || i)) continue;
    put_with(as, word | ARM_WIDE_INTEGER | i << 21 | quarter << 5, to, 0, 0);
    word = ARM_MOVK;
  }
}

static void load_literal_address(plait_assembler *as, int to, int32_t offset) {
  int distance = as->size - offset;
  put_with(as, ARM_ADR, to, 0, 0);
  load_integer(as, ARM_OTHER_SCRATCH, (uint64_t)distance);
  put_with(as, ARM_SUB | ARM_WIDE_INTEGER, to, to, ARM_OTHER_SCRATCH);
}

/* Memory. */

enum { UNSIGNED_OFFSET = 0x01000000, REGISTER_OFFSET = 0x00206800, SCALES_INDEX = 1 << 12 };

static uint32_t transfer(int bank, int bytes, bool is_load) {
  uint32_t word =
      0x38000000 | (uint32_t)(bank == PLAIT_BANK_VECTOR) << 26 | (uint32_t)is_load << 22;
  return word | (bytes == 16 ? 1U << 23 : (uint32_t)__builtin_ctz((unsigned)bytes) << 30);
}

static void put_displaced(plait_assembler *as, uint32_t word, int bytes, int reg, int base,
                          int32_t displacement) {
  if (displacement >= 0 && displacement % bytes == 0 && displacement / bytes < 4096) {
    put_with(as, word | UNSIGNED_OFFSET | (uint32_t)(displacement / bytes) << 10, reg, base, 0);
  } else if (displacement >= -256 && displacement < 256) {
    put_with(as, word | ((uint32_t)displacement & 0x1ff) << 12, reg, base, 0);
  } else {
    load_integer(as, ARM_OTHER_SCRATCH, (uint64_t)displacement);
    put_with(as, word | REGISTER_OFFSET, reg, base, ARM_OTHER_SCRATCH);
  }
}

static void load_vector_constant(plait_assembler *as, const plait_mvalue *value, int to) {
  if (value->constant->is_uniform && !value->constant->bits[0]) {
    put_with(as, NEON_ZERO, to, 0, 0);
    return;
  }
  int32_t offset = plait_literal_of(as->function, value, value->bytes);
  if (as->size - offset <= NEAR) {
    uint32_t word = 0x1c000000 | (uint32_t)(value->bytes / 8) << 30;
    put_with(as, word | ((uint32_t)(offset - as->size) / 4 & 0x7ffff) << 5, to, 0, 0);
  } else {
    load_literal_address(as, ARM_SCRATCH, offset);
    put_displaced(as, transfer(value->bank, value->bytes, true), value->bytes, to, ARM_SCRATCH, 0);
  }
}

static void move(plait_assembler *as, const plait_mvalue *value, int to, int from) {
  bool is_vector = value->bank == PLAIT_BANK_VECTOR, is_load = from == PLAIT_IN_MEMORY;
  if (!is_load && to != PLAIT_IN_MEMORY) {
    put_with(as, is_vector ? NEON_ORR : ARM_ORR | ARM_WIDE_INTEGER, to, is_vector ? from : ARM_ZERO,
             from);
  } else if (!value->constant) {
    put_displaced(as, transfer(value->bank, value->bytes, is_load), value->bytes,
                  is_load ? to : from, ARM_FRAME, value->slot);
  } else if (is_vector) {
    load_vector_constant(as, value, to);
  } else {
    uint64_t bits = value->constant->bits[0];
    load_integer(as, to, value->constant->type == PLAIT_K_I64 ? bits : (uint32_t)bits);
  }
}

static void write_access(plait_assembler *as, const plait_minstruction *instruction) {
  const plait_register *registers = instruction->registers;
  int role = instruction->opcode == ARM_LOAD ? PLAIT_RESULT : PLAIT_A;
  uint32_t word = transfer(plait_mvalue_of(as->function, instruction->operands[role])->bank,
                           instruction->size, role == PLAIT_RESULT);
  if (instruction->operands[PLAIT_INDEX]) {
    word |= REGISTER_OFFSET | (instruction->scale > 1 ? SCALES_INDEX : 0);
    put_with(as, word, registers[role], registers[PLAIT_BASE], registers[PLAIT_INDEX]);
  } else {
    put_displaced(as, word, instruction->size, registers[role], registers[PLAIT_BASE],
                  instruction->displacement);
  }
}

/* Jumps. In a function that may be large, a conditional jump only skips an unconditional one. */

static int jump_ahead(plait_assembler *as, plait_condition condition) {
  const plait_mfunction *f = as->function;
  bool is_near = (int64_t)f->instructions.count + f->moves.count + f->values.count <
                 NEAR / MOST_BYTES_PER_STEP;
  if (condition != PLAIT_ALWAYS && !is_near) put(as, ARM_B_IF | 2 << 5 | (uint32_t)(condition ^ 1));
  put(as, condition != PLAIT_ALWAYS && is_near ? ARM_B_IF | (uint32_t)condition : ARM_B);
  return as->size - 4;
}

static void aim(plait_assembler *as, int jump, int label) {
  uint32_t word, words = (uint32_t)((label - jump) / 4);
  memcpy(&word, as->code + jump, sizeof word);
  word |= word == ARM_B ? words & 0x3ffffff : (words & 0x7ffff) << 5;
  memcpy(as->code + jump, &word, sizeof word);
}

static void land(plait_assembler *as, int jump) {
  aim(as, jump, as->size);
}

static void jump_back(plait_assembler *as, plait_condition condition, int label) {
  aim(as, jump_ahead(as, condition), label);
}

static void align_loop(plait_assembler *as) {
  while (as->size % 16) put(as, 0xd503201f); /* nop */
}

/* Instructions. */

static void write_word(plait_assembler *as, const plait_minstruction *instruction) {
  static const int shifts[] = {[PLAIT_RESULT] = 0, [PLAIT_A] = 5, [PLAIT_B] = 16, [PLAIT_C] = 10};
  uint32_t word = (uint32_t)instruction->immediate;
  for (int role = PLAIT_RESULT; role <= PLAIT_C; role++) {
    if (instruction->operands[role] && !(instruction->tied >> role & 1)) {
      word |= (uint32_t)instruction->registers[role] << shifts[role];
    }
  }
  put(as, word);
}

static void write_blend(plait_assembler *as, const plait_register *registers) {
  int result = registers[PLAIT_RESULT], x = registers[PLAIT_A], y = registers[PLAIT_B],
      mask = registers[PLAIT_C];
  if (result == mask) {
    put_with(as, NEON_BSL, result, x, y);
  } else {
    put_with(as, result == y ? NEON_BIT : NEON_BIF, result, result == y ? x : y, mask);
  }
}

static void write_instruction(plait_assembler *as, const plait_minstruction *instruction) {
  const plait_register *registers = instruction->registers;
  switch (instruction->opcode) {
    case ARM_WORD:
      write_word(as, instruction);
      break;
    case ARM_BLEND:
      write_blend(as, registers);
      break;
    case ARM_LITERAL:
      load_literal_address(as, registers[PLAIT_RESULT], instruction->immediate);
      break;
    case ARM_POLL:
      put_displaced(as, transfer(PLAIT_BANK_INTEGER, 1, true), 1, ARM_SCRATCH, registers[PLAIT_A],
                    0);
      put_with(as, ARM_CMP_I, 0, ARM_SCRATCH, 0);
      PLAIT_PUSH(as->function->arena, as->exits, jump_ahead(as, ARM_NE));
      break;
    default:
      write_access(as, instruction);
  }
}

/* The function. */

enum { SAVE_AREA_BYTES = 8 * (10 + 8), STACK_POINTER = 31 };

static void transfer_saved(plait_assembler *as, bool is_load) {
  static const uint32_t saved[] = {ARM_SAVED_INTEGERS, ARM_SAVED_VECTORS};
  int32_t offset = 0;
  for (int bank = PLAIT_BANK_INTEGER; bank <= PLAIT_BANK_VECTOR; bank++) {
    PLAIT_EACH_BIT (reg, as->function->used_registers[bank] & saved[bank]) {
      put_displaced(as, transfer(bank, 8, is_load), 8, (int)reg, STACK_POINTER, offset);
      offset += 8;
    }
  }
}

static void prologue(plait_assembler *as) {
  put_with(as, ARM_SUB_I | ARM_WIDE_INTEGER | SAVE_AREA_BYTES << 10, STACK_POINTER, STACK_POINTER,
           0);
  transfer_saved(as, false);
}

static void epilogue(plait_assembler *as) {
  transfer_saved(as, true);
  put_with(as, ARM_ADD_I | ARM_WIDE_INTEGER | SAVE_AREA_BYTES << 10, STACK_POINTER, STACK_POINTER,
           0);
  put(as, 0xd65f03c0); /* ret */
}

const plait_target_encoding plait_arm_encoding = {
    prologue, epilogue, write_instruction, move, align_loop, jump_back, jump_ahead, land,
};
