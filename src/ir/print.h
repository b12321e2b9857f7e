/* Writes tensor IR as text, which plait_import() reads back:
 *
 *   %3 = transpose %2 {permutation = [1, 0]} : tensor<3x2xf32>
 */
#ifndef PLAIT_IR_PRINT_H
#define PLAIT_IR_PRINT_H

#include "ir/ir.h"

/* Numbers the values of each function from zero, so that equal programs print alike. */
void plait_module_print(const plait_module *module, plait_text *text);

#endif
