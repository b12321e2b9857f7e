#include "cpu/routines/product/task.h"

static bool has_dense_columns(const plait_product_task *t) {
  return plait_dims_are_dense(&t->strategy->product.columns, PLAIT_SIDE_RESULT);
}

void plait_task_tabulate_result(const plait_product_task *t) {
  const plait_product *p = &t->strategy->product;
  const plait_product_layout *at = &t->product->layout;
  plait_task_tabulate(t, &p->rows, PLAIT_SIDE_RESULT, t->rows, at->result_rows);
  if (has_dense_columns(t)) return;
  plait_task_tabulate(t, &p->columns, PLAIT_SIDE_RESULT, t->columns, at->result_columns);
}

/* The block in the result, or in a buffer like it. */
static plait_matrix_view view_block(const plait_product_task *t, char *buffer, int64_t offset) {
  bool dense = has_dense_columns(t);
  return (plait_matrix_view){
      .data = buffer + (offset + (dense ? t->columns.first : 0)) * t->result_bytes,
      .element = (plait_element)t->strategy->product.elements.result,
      .down = plait_task_table(t, t->product->layout.result_rows),
      .across = dense ? NULL : plait_task_table(t, t->product->layout.result_columns),
      .height = t->rows.count,
      .width = t->columns.count,
  };
}

void plait_task_read_addend(const plait_product_task *t, int64_t offset, char *sums,
                            int64_t stride) {
  plait_matrix_view view = view_block(t, t->addend, offset);
  t->kernels->gather(&view, sums, stride);
}

void plait_task_write_result(const plait_product_task *t, int64_t offset, char *sums,
                             int64_t stride) {
  plait_matrix_view view = view_block(t, t->result, offset);
  t->kernels->scatter(&view, sums, stride);
}

/* Of `count` neighbours. Along each piece of them the bias either moves by one or stays. */
static void finish_run(const plait_product_task *t, int64_t offset, int64_t count) {
  const plait_epilogue *e = t->epilogue;
  for (int64_t end = offset + count, piece; offset < end; offset += piece) {
    const char *bias = NULL;
    piece = end - offset;
    if (t->bias) {
      int64_t at = t->product->start.result + offset, index = at / e->bias_step % e->bias_length;
      bias = t->bias + index * t->real_bytes;
      piece = plait_min(
          piece, e->bias_step == 1 ? e->bias_length - index : e->bias_step - at % e->bias_step);
    }
    t->kernels->finish(t->result + offset * t->real_bytes, piece, bias, e->bias_step == 1,
                       e->activation == PLAIT_ACTIVATION_RELU);
  }
}

/* Of offsets[i] from each of `lines`, in runs of neighbours. */
static void finish_lines(const plait_product_task *t, int64_t offset, const int64_t *lines,
                         int64_t line_count, const int64_t *offsets, int64_t count) {
  for (int64_t first = 0, end; first < count; first = end) {
    for (end = first + 1; end < count && offsets[end] == offsets[end - 1] + 1;) end++;
    for (int64_t i = 0; i < line_count; i++) {
      finish_run(t, offset + lines[i] + offsets[first], end - first);
    }
  }
}

void plait_task_finish_result(const plait_product_task *t, int64_t offset) {
  if (!t->bias && !t->epilogue->activation) return;
  plait_matrix_view v = view_block(t, t->result, offset);
  if (!v.across) {
    for (int64_t r = 0; r < v.height; r++) {
      finish_run(t, offset + v.down[r] + t->columns.first, v.width);
    }
  } else if (plait_dims_last(&t->strategy->product.columns).result == 1) {
    finish_lines(t, offset, v.down, v.height, v.across, v.width);
  } else {
    finish_lines(t, offset, v.across, v.width, v.down, v.height);
  }
}
