#include "compiler/plan/print.h"

static void print_storage(const plait_storage *storage, plait_text *text) {
  if (!storage) {
    plait_text_printf(text, "row");
  } else if (storage->is_local) {
    plait_text_printf(text, "local");
  } else {
    plait_slice_print(storage->slice, text);
  }
}

static void print_stage(const plait_planner *p, const plait_stage *stage, plait_text *text) {
  PLAIT_EACH (result, stage->op->results) {
    plait_text_printf(text, "%%%d: ", result->id);
    plait_shape_print(result->shape, text);
    plait_text_printf(text, " in ");
    print_storage(plait_storage_of(p, result), text);
    plait_text_printf(text, result_at + 1 < stage->op->results.count ? ", " : " = ");
  }
  if (plait_op_find(stage->op, PLAIT_ATTR_IS_UNREAD)) plait_text_printf(text, "unread ");
  plait_text_printf(text, "%s of", plait_ops[stage->op->code].name);
  PLAIT_EACH (read, stage->reads) plait_text_printf(text, " %%%d", read.value->id);
  plait_text_printf(text, "\n");
}

static void print_block(const plait_planner *p, const plait_block_plan *plan, int indent,
                        plait_text *text);

static void print_step(const plait_planner *p, const plait_step *step, int indent,
                       plait_text *text) {
  if (step->kind == PLAIT_STEP_COPY) {
    plait_text_printf(text, "%*scopy ", indent, "");
    print_storage(step->from, text);
    plait_text_printf(text, " to ");
    print_storage(step->to, text);
    plait_text_printf(text, "\n");
  }
  if (step->wait || step->is_wait) {
    plait_text_printf(text, "%*s%s\n", indent, "", step->is_wait ? "wait for" : "start");
    indent += 2;
  }
  if (step->rows > 1) {
    plait_text_printf(text, "%*sfor each of %" PRId64 " rows\n", indent, "", step->rows);
    indent += 2;
  }
  PLAIT_EACH (stage, step->stages) {
    plait_text_printf(text, "%*s", indent, "");
    print_stage(p, stage, text);
    PLAIT_EACH (region, stage->regions) {
      plait_text_printf(text, "%*sregion %d\n", indent + 2, "", region_at);
      print_block(p, region, indent + 4, text);
    }
  }
}

static void print_block(const plait_planner *p, const plait_block_plan *plan, int indent,
                        plait_text *text) {
  if (!plan->launches.count) {
    PLAIT_EACH (step, plan->steps) print_step(p, step, indent, text);
  }
  PLAIT_EACH (launch, plan->launches) {
    plait_text_printf(text, "%*s%s%s\n", indent, "", launch.is_small ? "small launch" : "launch",
                      launch.is_beside_last ? ", beside the last" : "");
    for (int i = 0; i < launch.step_count; i++) print_step(p, launch.steps[i], indent + 2, text);
  }
}

void plait_plan_print(const plait_planner *p, plait_text *text) {
  print_block(p, p->blocks.items[0], 0, text);
}
