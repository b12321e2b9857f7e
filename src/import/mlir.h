/* A program as MLIR sees it: named ops with named attributes. Both readers produce this, and
 * translation gives it a meaning. It may hold ops and types that Plait lacks, which are refused
 * only if the main function reaches them. */
#ifndef PLAIT_IMPORT_MLIR_H
#define PLAIT_IMPORT_MLIR_H

#include "import/import.h"

/* Regions may nest a little deeper than in the IR, because the module and functions count. */
enum { PLAIT_MLIR_MAX_NESTING = PLAIT_MAX_NESTING + 2 };

/* Readers and translation report failure by unwinding the arenas. */
typedef struct {
  plait_arena *lasting; /* for attributes, shapes and strings, which the module takes over */
  plait_arena *scratch; /* for the rest */
} plait_arenas;

typedef enum {
  PLAIT_MLIR_ELEMENT,
  PLAIT_MLIR_TENSOR, /* or a token */
  PLAIT_MLIR_TUPLE,
  PLAIT_MLIR_UNSUPPORTED,
} plait_mlir_type_kind;

typedef struct plait_mlir_type plait_mlir_type;
typedef PLAIT_LIST(const plait_mlir_type *) plait_mlir_types;
typedef PLAIT_LIST(plait_shape) plait_shapes;
typedef PLAIT_LIST(int64_t) plait_int_list;

struct plait_mlir_type {
  plait_mlir_type_kind kind;
  plait_shape shape;        /* of an element or a tensor */
  plait_shapes leaves;      /* the tensors that a value of this type is flattened into */
  plait_mlir_types members; /* of a tuple */
  const char *what;         /* of an unsupported type, in the plural: "quantised types" */
};

typedef struct {
  const plait_mlir_type *type;
  plait_values leaves; /* set by translation */
} plait_mlir_value;

typedef PLAIT_LIST(plait_mlir_value *) plait_mlir_values;

/* Ops of one name share this. */
typedef struct {
  const char *written;
  const char *name; /* without a version, or a dialect that is StableHLO's or MLIR's */

  bool is_resolved; /* by translation, which keeps its findings here */
  bool broadcasts;  /* it is one of CHLO's ops that first broadcast their operands */
  int code;
  const struct plait_meaning *meaning;
} plait_mlir_name;

/* Enumerations and symbols are strings, a unit is true, and dialects' own attributes are
 * dictionaries of their fields. What Plait has no use for is a string that describes it. */
typedef struct {
  const char *name;
  const plait_attr *value;
} plait_mlir_attr;

typedef struct plait_mlir_block plait_mlir_block;

typedef struct {
  plait_mlir_name *name;
  plait_mlir_values operands, results;
  PLAIT_LIST(plait_mlir_attr) attrs;
  PLAIT_LIST(plait_mlir_block *) regions;
  plait_location location;
} plait_mlir_op;

struct plait_mlir_block {
  plait_mlir_values parameters;
  PLAIT_LIST(plait_mlir_op *) ops;
};

/* Each returns a block of the top-level ops, in which every value is defined before its uses. */
plait_mlir_block *plait_read_mlir(plait_arenas arenas, plait_bytes program); /* in either form */
plait_mlir_block *plait_read_bytecode(plait_arenas arenas, plait_bytes program);
plait_mlir_block *plait_read_text(plait_arenas arenas, plait_bytes program);

bool plait_is_bytecode(plait_bytes program);

/* Translates the function named `entry`, or the main function for NULL, and those it calls. */
plait_module *plait_translate(plait_arenas arenas, const plait_mlir_block *top, const char *entry,
                              plait_device_counts counts);

/* Whether an op is written as ir/print.h does, without a dialect. */
bool plait_mlir_is_printed(const plait_mlir_name *name);

bool plait_mlir_is(const plait_mlir_op *op, const char *name);

/* NULL when the op has no such attribute. */
const plait_attr *plait_mlir_find(const plait_mlir_op *op, const char *name);

/* The items of an attribute that is a list, or else none. */
typedef struct {
  const plait_attr *items;
  int count;
} plait_attr_items;

plait_attr_items plait_items_of(const plait_attr *attr);

bool plait_bytes_spell(plait_bytes bytes, const char *word);

/* The rest is for the readers. */

/* Takes an op's full name, such as "vhlo.add_v1", and does not copy it. */
plait_mlir_name *plait_mlir_name_create(plait_arenas arenas, const char *written);

plait_mlir_value *plait_mlir_add_value(plait_arenas arenas, plait_mlir_values *list,
                                       const plait_mlir_type *type);

const plait_mlir_type *plait_mlir_element(plait_arenas arenas, plait_element element);
const plait_mlir_type *plait_mlir_unsupported(plait_arenas arenas, const char *what);
const plait_mlir_type *plait_mlir_complex(plait_arenas arenas, const plait_mlir_type *part);
const plait_mlir_type *plait_mlir_tuple(plait_arenas arenas, plait_mlir_types members);

/* A type that is one word of text, such as "f32". */
const plait_mlir_type *plait_mlir_named_type(plait_arenas arenas, plait_bytes name);

/* A negative size is dynamic. The sizes are copied. */
const plait_mlir_type *plait_mlir_tensor(plait_arenas arenas, const plait_mlir_type *element,
                                         plait_ints dims);

/* A copy of the bytes, with a zero after them. */
plait_attr plait_mlir_string(plait_arenas arenas, plait_bytes bytes);

/* Stands for an attribute that Plait has no use for. */
plait_attr plait_mlir_unread(void);

/* An int or a float of the given element type, from its bit pattern. */
plait_attr plait_mlir_number(plait_element element, uint64_t bits);

/* From MLIR's raw form of dense elements. Fails if the size suits neither all elements nor one. */
bool plait_mlir_literal(plait_arenas arenas, plait_shape shape, plait_bytes raw, plait_attr *out);

#endif
