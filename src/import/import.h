/* Reads a program into tensor IR, in two steps. bytecode/ or text/ reads it as MLIR sees it, into
 * the structures of mlir.h, and then translate/ gives each op its meaning. */
#ifndef PLAIT_IMPORT_IMPORT_H
#define PLAIT_IMPORT_IMPORT_H

#include "ir/ir.h"

/* Takes a StableHLO portable artifact, StableHLO text, or the text of ir/print.h. The module is
 * verified, holds the main function and those it calls, and does not point into `program`. */
plait_status plait_import(plait_arena *arena, plait_bytes program, plait_module **out);

/* The counts for a program that states none, or states 1. A program that states more must agree
 * with them. Zero leaves a count to the program. */
typedef struct {
  int replicas, partitions;
} plait_device_counts;

plait_status plait_import_for(plait_arena *arena, plait_bytes program, plait_device_counts counts,
                              plait_module **out);

#endif
