/* The two x86-64 targets, with the System V calling convention. */
#include "cpu/emit/x86/encode.h"
#include "cpu/emit/x86/select.h"

static plait_term lanewise(plait_selector *s, plait_kopcode op, plait_ktype type,
                           const plait_term *x) {
  if (op == PLAIT_K_SELECT) return plait_x86_select(s, x[0], x[1], x[2]);
  if (plait_kops[op].traits & PLAIT_K_COMPARES) return plait_x86_compare(s, op, x[0], x[1]);
  if (plait_kop_is_cast(op)) return plait_x86_convert(s, op, type, x[0]);
  if (type == PLAIT_K_BOOL) return plait_x86_logic(s, op, x);
  return plait_ktype_is_float(type) ? plait_x86_float(s, op, x) : plait_x86_integer(s, op, x);
}

static plait_term address(plait_selector *s, const plait_maddress *parts) {
  return X86(s, X86_LEA, parts->base, .address = parts);
}

static plait_term literal_address(plait_selector *s, int32_t offset) {
  return X86(s, X86_LITERAL, plait_term_shape(PLAIT_K_I64, 1), .immediate = offset);
}

static void poll(plait_selector *s, plait_term flag) {
  X86(s, X86_POLL, PLAIT_NO_TERM, flag);
}

static const plait_target_selection selection = {
    .lanewise = lanewise,
    .usual_bool = plait_x86_usual_bool,
    .mask_bits = plait_x86_mask_bits,
    .condition = plait_x86_condition,
    .splat = plait_x86_splat,
    .permute = plait_x86_permute,
    .part = plait_x86_part,
    .join = plait_x86_join,
    .extract = plait_x86_extract,
    .insert = plait_x86_insert,
    .address = address,
    .literal_address = literal_address,
    .load = plait_x86_load,
    .store = plait_x86_store,
    .poll = poll,
};

enum { INTEGER_REGISTERS = 0xffff & ~(1 << X86_RSP | 1 << X86_FRAME | 1 << X86_RDX) };

#define SHARED_BY_BOTH                                      \
  .cheap = {INTEGER_REGISTERS & ~X86_CALLEE_SAVED, 0xffff}, \
  .arguments = {[PLAIT_V_FRAME] = X86_FRAME,                \
                [PLAIT_V_BUFFERS] = X86_RDI,                \
                [PLAIT_V_TASK] = X86_RAX,                   \
                [PLAIT_V_CANCELLED] = X86_RCX},             \
  .select = &selection, .encode = &plait_x86_encoding

const plait_target plait_target_avx2 = {
    {INTEGER_REGISTERS, 0xffff}, SHARED_BY_BOTH, .crosses_parts_slowly = true};
const plait_target plait_target_avx512 = {
    {INTEGER_REGISTERS, 0xffffffff, 0xfe}, SHARED_BY_BOTH, .masks_stores_cheaply = true};
