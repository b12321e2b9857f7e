/* Folds into a product the additions and the ReLU that follow it, where their result is stored. */
#include "compiler/routines/routines.h"
#include "compiler/routines/view.h"
#include "ir/literal.h"
#include "lower/op.h"

/* What an expression adds to a product. */
typedef struct {
  plait_op *product; /* or the transpose of one */
  plait_value *addend;
  plait_view bias;
  plait_epilogue epilogue;
} expression;

/* The op that made a value, reshapes aside, if nothing else needs its result. Otherwise NULL. */
static plait_op *sole_source(const plait_planner *p, const plait_op *user, plait_value *value) {
  const plait_block *block = plait_plan_of(p, plait_result(user, 0))->block;
  for (; p->use_counts[value->id] == 1 && plait_plan_of(p, value)->block == block;
       value = plait_operand(value->op, 0)) {
    if (!plait_made_by(value, PLAIT_OP_RESHAPE)) return value->op;
  }
  return NULL;
}

static bool is_product(const plait_op *op) {
  if (op->code == PLAIT_OP_TRANSPOSE) op = plait_operand(op, 0)->op;
  return op && (op->code == PLAIT_OP_DOT_GENERAL || op->code == PLAIT_OP_CONVOLUTION);
}

/* A bias repeats a dense array along the dimensions before and after its own. */
static bool take_bias(const plait_planner *p, plait_value *term, expression *e) {
  plait_view view = plait_deepest_view(p->arena, term, false);
  int64_t length = 1, step = 1, inner = 1;
  for (int d = term->shape.rank - 1; d >= 0; inner *= term->shape.dims[d--]) {
    if (term->shape.dims[d] == 1 || view.strides[d] == 0) continue;
    if (length == 1) step = inner;
    if (view.strides[d] != length || inner != step * length) return false;
    length *= term->shape.dims[d];
  }
  if (e->bias.base || length == inner) return false;
  e->bias = view;
  e->epilogue.bias_length = length;
  e->epilogue.bias_step = step;
  return true;
}

/* An addend must be in memory, so it is taken only if it would probably be there anyway. Nor is a
 * collective's result, since the product could then no longer run beside that. */
static bool take_addend(const plait_planner *p, plait_value *term, expression *e) {
  const plait_op *op = plait_unreshaped(term)->op;
  bool is_shared = op && plait_inline_cost(op) && p->use_counts[plait_unreshaped(term)->id] > 1;
  if (op && plait_op_has_trait(op, PLAIT_COLLECTIVE)) return false;
  if (e->addend || (op && plait_op_can_inline(op) && !is_shared)) return false;
  e->addend = term;
  e->epilogue.has_addend = true;
  return true;
}

/* Of two products the later is tried first, which moves no work past other work. */
static bool take_sum(const plait_planner *p, plait_op *op, expression *e) {
  if (!op) return false;
  if (is_product(op)) e->product = op;
  if (op->code != PLAIT_OP_ADD) return e->product != NULL;

  int later = plait_operand(op, 1)->id > plait_operand(op, 0)->id;
  for (int i = 0; i < 2; i++) {
    plait_value *rest = plait_operand(op, i ^ later), *term = plait_operand(op, i ^ !later);
    expression more = *e;
    if ((take_bias(p, term, &more) || take_addend(p, term, &more)) &&
        take_sum(p, sole_source(p, op, rest), &more)) {
      *e = more;
      return true;
    }
  }
  return false;
}

static bool is_positive_zero(const plait_value *value) {
  return plait_is_splat(value) &&
         !plait_bits_load(value->shape.element, plait_op_literal(value->op).data, 0);
}

static bool take_expression(const plait_planner *p, plait_op *op, expression *e) {
  if (op->code == PLAIT_OP_ADD) return take_sum(p, op, e);
  int zero = is_positive_zero(plait_operand(op, 1));
  e->epilogue.activation = PLAIT_ACTIVATION_RELU;
  return is_positive_zero(plait_operand(op, zero)) &&
         take_sum(p, sole_source(p, op, plait_operand(op, !zero)), e);
}

/* A narrow float is left alone, since each op must round its own result. */
bool plait_match_epilogue(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  plait_element element = plait_result(op, 0)->shape.element;
  expression e = {0};
  if ((element != PLAIT_F32 && element != PLAIT_F64) || !take_expression(p, op, &e)) return false;
  bool is_transposed = e.product->code == PLAIT_OP_TRANSPOSE;
  if (!(is_transposed ? plait_match_transposed_product : plait_match_product)(p, e.product, call)) {
    return false;
  }

  call->routine.epilogue = e.epilogue;
  int count = 2;
  if (e.addend) call->operands[count++].value = e.addend;
  call->operands[count].value = e.bias.base;
  call->operands[count].offset = e.bias.offset;
  return true;
}
