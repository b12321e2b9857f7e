/* Counts arithmetic as XLA does: one flop for each element of a simple op, two for each term of a
 * product, and a transcendental for each element of exp and its kin. Bytes are those that a launch
 * reads from memory and writes to it, so whatever is fused costs none. */
#include <math.h>

#include "compiler/analysis/analysis.h"
#include "ir/attention.h"
#include "lower/fold.h"
#include "lower/op.h"

void plait_cost_add(plait_cost *sum, plait_cost more) {
  sum->flops += more.flops;
  sum->transcendentals += more.transcendentals;
  sum->bytes_accessed += more.bytes_accessed;
}

bool plait_cost_exceeds(plait_cost a, plait_cost b) {
  return a.flops + a.transcendentals + a.bytes_accessed >
         b.flops + b.transcendentals + b.bytes_accessed;
}

/* Arithmetic */

static double count_of(const plait_value *value) {
  return (double)plait_shape_count(value->shape);
}

static plait_cost arithmetic_of(const plait_op *op);

static plait_cost regions_times(const plait_op *op, double times) {
  plait_cost once = {0};
  PLAIT_EACH (region, op->regions) {
    PLAIT_EACH (inner, region->ops) plait_cost_add(&once, arithmetic_of(inner));
  }
  return (plait_cost){once.flops * times, once.transcendentals * times};
}

static double fft_flops(const plait_op *op) {
  double length = 1;
  PLAIT_EACH (size, plait_op_ints(op, PLAIT_ATTR_FFT_LENGTH)) length *= (double)size;
  return 5 * count_of(plait_result(op, 0)) * log2(fmax(length, 1));
}

/* Its products and its exponentials, as if no pair were hidden. The backward pass computes the
 * scores again, and then has two products for each of the forward one's. */
static plait_cost attention_cost(const plait_op *op) {
  plait_attention_parts parts = plait_attention_parts_of(op);
  double depth = (double)plait_attention_size(&parts, 'd');
  double width = (double)plait_attention_size(&parts, 'w');
  double pairs = count_of(parts.tensors[PLAIT_ATTENTION_STATISTICS]) *
                 (double)plait_attention_size(&parts, 's');
  double terms = plait_attention_is_backward(&parts) ? 3 * depth + 2 * width : depth + width;
  return (plait_cost){2 * pairs * terms, pairs};
}

static plait_cost arithmetic_of(const plait_op *op) {
  if (!op->results.count || !op->operands.count) return (plait_cost){0};
  double count = count_of(plait_result(op, 0)), work = (double)plait_op_work(op);
  double given = count_of(plait_operand(op, 0));
  switch (op->code) {
    case PLAIT_OP_DIVIDE:
    case PLAIT_OP_REMAINDER:
    case PLAIT_OP_ALL_REDUCE:
    case PLAIT_OP_REDUCE_SCATTER:
      return (plait_cost){given};
    case PLAIT_OP_CONVOLUTION:
    case PLAIT_OP_DOT_GENERAL:
      return (plait_cost){given ? 2 * work : 0};
    case PLAIT_OP_FMA:
      return (plait_cost){2 * count};
    case PLAIT_OP_ATTENTION:
      return attention_cost(op);
    case PLAIT_OP_FFT:
      return (plait_cost){fft_flops(op)};
    case PLAIT_OP_REDUCE:
      return regions_times(op, fmax(given - count, 0));
    case PLAIT_OP_REDUCE_WINDOW:
      return regions_times(op, fmax(work - count, 0));
    case PLAIT_OP_SORT:
    case PLAIT_OP_TOP_K:
      return (plait_cost){given * ceil(log2(fmax(given, 1)))};
    case PLAIT_OP_CHOLESKY:
    case PLAIT_OP_HOUSEHOLDER_PRODUCT:
    case PLAIT_OP_LU:
    case PLAIT_OP_QR:
    case PLAIT_OP_TRIANGULAR_SOLVE:
      return (plait_cost){work};
    default:
      if (plait_op_has_trait(op, PLAIT_COSTLY)) return (plait_cost){.transcendentals = count};
      if (plait_op_has_trait(op, PLAIT_ELEMENTWISE)) return (plait_cost){count};
      return regions_times(op, work);
  }
}

/* Launches */

typedef struct {
  const plait_planner *p;
  const plait_stage **computed_by; /* by value id: the last stage that it was inlined into */
  double *moved;                   /* by value id: how many elements the launch has counted */
  int *moved_in;                   /* by value id: the launch that `moved` is about */
  int launch;
  const plait_stage *stage;
} counter;

static double bytes_moved(counter *c, plait_value *value, double elements) {
  const plait_value_plan *plan = plait_plan_of(c->p, value);
  if (!plan->storage || plan->storage->is_local || plan->stays_in_row) return 0;
  if (c->moved_in[value->id] != c->launch) c->moved[value->id] = 0;
  c->moved_in[value->id] = c->launch;
  double more = fmin(elements, count_of(value) - c->moved[value->id]);
  c->moved[value->id] += more;
  return more * plait_elements[value->shape.element].bytes;
}

/* An op that moves data reads no more elements than are wanted of it. */
static plait_cost cost_with_operands(counter *c, const plait_op *op, double wanted) {
  plait_cost cost = arithmetic_of(op);
  for (int i = plait_op_updated_operands(op); i < op->operands.count; i++) {
    plait_value *operand = plait_operand(op, i);
    double read = count_of(operand);
    if (plait_op_has_trait(op, PLAIT_MOVES_DATA)) read = fmin(read, wanted);

    if (plait_plan_of(c->p, operand)->is_stored) {
      cost.bytes_accessed += bytes_moved(c, operand, read);
    } else if (c->computed_by[operand->id] != c->stage) {
      c->computed_by[operand->id] = c->stage;
      plait_cost_add(&cost, cost_with_operands(c, operand->op, read));
    }
  }
  return cost;
}

static plait_cost cost_of_steps(counter *c, plait_step *const *steps, int count);

static plait_cost cost_of_regions(counter *c, const plait_stage *stage) {
  plait_cost cost = {0};
  PLAIT_EACH (region, stage->regions) {
    plait_cost inner = cost_of_steps(c, region->steps.items, region->steps.count);
    if (stage->op->code == PLAIT_OP_WHILE) {
      plait_cost_add(&cost, inner);
    } else if (plait_cost_exceeds(inner, cost)) {
      cost = inner;
    }
  }
  return cost;
}

static plait_cost cost_of_stage(counter *c, const plait_stage *stage) {
  if (stage->kind == PLAIT_STEP_CONTROL) return cost_of_regions(c, stage);
  const plait_op *op = stage->op;
  if (plait_op_find(op, PLAIT_ATTR_IS_UNREAD)) return (plait_cost){0};
  c->stage = stage;
  plait_cost cost =
      cost_with_operands(c, op, op->results.count ? count_of(plait_result(op, 0)) : 0);
  bool is_update = op->code == PLAIT_OP_DYNAMIC_UPDATE_SLICE || op->code == PLAIT_OP_SCATTER;
  PLAIT_EACH (result, op->results) {
    cost.bytes_accessed +=
        bytes_moved(c, result, is_update ? (double)plait_op_work(op) : count_of(result));
  }
  return cost;
}

static plait_cost cost_of_steps(counter *c, plait_step *const *steps, int count) {
  plait_cost cost = {0};
  for (int i = 0; i < count; i++) {
    const plait_step *step = steps[i];
    if (step->is_wait) continue;
    if (step->kind == PLAIT_STEP_COPY) {
      cost.bytes_accessed +=
          (double)step->to->slice.size * (!step->to->is_local + !step->from->is_local);
    }
    PLAIT_EACH (stage, step->stages) plait_cost_add(&cost, cost_of_stage(c, stage));
  }
  return cost;
}

const plait_cost *plait_launch_costs(const plait_planner *p) {
  int values = p->module->value_count;
  counter c = {p, PLAIT_NEW_ARRAY(p->arena, const plait_stage *, values),
               PLAIT_NEW_ARRAY(p->arena, double, values), PLAIT_NEW_ARRAY(p->arena, int, values)};
  plait_cost *costs = PLAIT_NEW_ARRAY(p->arena, plait_cost, p->emitted.count);
  PLAIT_EACH (emitted, p->emitted) {
    plait_launch launch = emitted.launch;
    if (!launch.is_small && launch.steps[0]->kind == PLAIT_STEP_CONTROL) continue;
    c.launch = emitted_at + 1;
    costs[emitted_at] = cost_of_steps(&c, launch.steps, launch.step_count);
  }
  return costs;
}
