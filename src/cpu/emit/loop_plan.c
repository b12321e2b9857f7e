/* Decides which values are in registers as each iteration starts. What the loop itself computes has
 * the first claim. The invariants that it uses most get the registers left over, and after them
 * come those that merely outlive it. */
#include "cpu/emit/allocator.h"

enum { REGISTERS_FOR_RELOADS = 2 };

typedef PLAIT_LIST(plait_vreg) vregs;

static void measure_pressure(plait_allocator *a) {
  const plait_mfunction *f = a->function;
  a->weights = PLAIT_NEW_ARRAY(f->arena, float, f->values.count);
  for (int bank = 0; bank < PLAIT_BANK_COUNT; bank++) {
    a->pressure[bank] = PLAIT_NEW_ARRAY(f->arena, int, f->instructions.count);
  }

  for (plait_vreg vreg = PLAIT_V_FIRST; vreg < f->values.count; vreg++) {
    const plait_mvalue *value = value_of(a, vreg);
    if (!value->end || value->constant) continue;
    a->pressure[value->bank][value->definition]++;
    a->pressure[value->bank][value->end]--;
  }
  for (int bank = 0; bank < PLAIT_BANK_COUNT; bank++) {
    for (int i = 1; i < f->instructions.count; i++) {
      a->pressure[bank][i] += a->pressure[bank][i - 1];
    }
  }
}

/* The most values that are defined in the loop and live at once. */
static int own_pressure(const plait_allocator *a, const plait_mregion *loop, int bank) {
  const int *pressure = a->pressure[bank];
  int highest = 0, parameters = 0, outsiders = pressure[loop->begin];
  for (int i = 0; i < loop->count; i++) {
    const plait_mvalue *parameter = value_of(a, loop->parameters + i);
    parameters += parameter->bank == bank;
    outsiders -= parameter->bank == bank && parameter->end;
  }
  for (int i = loop->begin; i < loop->end; i++) highest = (int)plait_max(highest, pressure[i]);
  return (int)plait_max(highest - outsiders, parameters);
}

/* Adds up how often each invariant and parameter is used, and lists those invariants by bank. */
static void weigh_uses(plait_allocator *a, const plait_mregion *loop, vregs *invariants) {
  static const float factors[PLAIT_M_TARGET] = {
      [PLAIT_M_ENTER] = 8, [PLAIT_M_REPEAT] = 0.125F, [PLAIT_M_IF] = 0.25F, [PLAIT_M_END_IF] = 4};
  float frequency = 1;
  for (int position = loop->begin + 1; position < loop->end; position++) {
    const plait_minstruction *instruction = &a->function->instructions.items[position];
    if (instruction->opcode < PLAIT_M_TARGET && factors[instruction->opcode] > 0) {
      frequency *= factors[instruction->opcode];
    }

    for (int role = PLAIT_A; role < PLAIT_ROLE_COUNT; role++) {
      plait_vreg vreg = instruction->operands[role];
      const plait_mvalue *value = value_of(a, vreg);
      if (vreg <= PLAIT_V_FRAME || value->definition > loop->begin) continue;
      if (a->weights[vreg] == 0 && value->definition < loop->begin) {
        PLAIT_PUSH(a->function->arena, invariants[value->bank], vreg);
      }
      a->weights[vreg] +=
          (instruction->may_be_memory >> role & 1 ? frequency : 2 * frequency) + 0x1p-20F;
    }
  }
}

/* Cuts a list down to its `count` heaviest, and clears the weights. */
static void keep_heaviest(plait_allocator *a, vregs *list, int count) {
  plait_vreg *items = list->items;
  for (int i = 0; i < count && count < list->count; i++) {
    int best = i;
    for (int j = i + 1; j < list->count; j++) {
      if (a->weights[items[j]] > a->weights[items[best]]) best = j;
    }
    plait_vreg heaviest = items[best];
    items[best] = items[i];
    items[i] = heaviest;
  }
  PLAIT_EACH (vreg, *list) a->weights[vreg] = 0;
  list->count = (int)plait_max(0, plait_min(list->count, count));
}

static int place(plait_allocator *a, plait_register_file *plan, plait_vreg vreg, int wish) {
  int bank = value_of(a, vreg)->bank;
  uint32_t free = a->function->target->registers[bank] & ~plan->taken[bank];
  int reg = plait_allocator_choose(a, bank, free, wish);
  plait_register_file_set(plan, bank, reg, vreg);
  return reg;
}

/* Leaves up to `room` more of the present holders where they are, and spills the rest. */
static void keep_bystanders(plait_allocator *a, plait_register_file *plan, int bank, int room) {
  PLAIT_EACH_BIT (reg, a->file.taken[bank] & ~plan->taken[bank]) {
    plait_mvalue *value = value_of(a, a->file.holders[bank][reg]);
    if (value->end <= a->position) continue;
    if (room-- > 0) {
      plait_register_file_set(plan, bank, (int)reg, a->file.holders[bank][reg]);
    } else {
      plait_mvalue_spill(value);
    }
  }
}

static void place_parameters(plait_allocator *a, plait_loop_scope *scope, int bank, int room) {
  const plait_mregion *loop = scope->region;
  vregs parameters = {0};
  for (plait_vreg vreg = loop->parameters; vreg < loop->parameters + loop->count; vreg++) {
    if (value_of(a, vreg)->bank != bank) continue;
    value_of(a, vreg)->is_spilled = true;
    PLAIT_PUSH(a->function->arena, parameters, vreg);
  }
  keep_heaviest(a, &parameters, room);

  PLAIT_EACH (vreg, parameters) {
    plait_mvalue *parameter = value_of(a, vreg);
    int initial = value_of(a, loop->passed[0][vreg - loop->parameters])->current;
    parameter->birth = place(a, &scope->plan, vreg, initial);
    parameter->is_spilled = false;
    scope->carried[bank] |= 1U << parameter->birth;
  }
}

static void plan_bank(plait_allocator *a, plait_loop_scope *scope, int bank, vregs *invariants) {
  int total = __builtin_popcount(a->function->target->registers[bank]);
  int room = total - own_pressure(a, scope->region, bank);
  if (invariants->count > room) room -= REGISTERS_FOR_RELOADS;
  keep_heaviest(a, invariants, room);

  /* Whatever stays in its register comes first. */
  PLAIT_EACH (vreg, *invariants) {
    int current = value_of(a, vreg)->current;
    if (current != PLAIT_IN_MEMORY) place(a, &scope->plan, vreg, current);
  }
  keep_bystanders(a, &scope->plan, bank, room - invariants->count - 1);
  place_parameters(a, scope, bank, room < 0 ? total - REGISTERS_FOR_RELOADS : total);
  PLAIT_EACH (vreg, *invariants) {
    if (value_of(a, vreg)->current == PLAIT_IN_MEMORY) {
      place(a, &scope->plan, vreg, PLAIT_IN_MEMORY);
    }
  }
}

void plait_plan_loop(plait_allocator *a, plait_loop_scope *scope) {
  if (!a->weights) measure_pressure(a);
  vregs invariants[PLAIT_BANK_COUNT] = {0};
  weigh_uses(a, scope->region, invariants);
  for (int bank = 0; bank < PLAIT_BANK_COUNT; bank++) plan_bank(a, scope, bank, &invariants[bank]);
}
