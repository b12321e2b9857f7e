/* A site: one softmax that may be attention, and what has been learned of it. */
#ifndef PLAIT_COMPILER_ATTENTION_SITE_H
#define PLAIT_COMPILER_ATTENTION_SITE_H

#include "compiler/attention/attention.h"
#include "compiler/attention/masks.h"

enum { PLAIT_MOST_SCORE_STEPS = 12 };

typedef struct {
  plait_labelled tensor;
  double factor;
} plait_bias;

/* A select that hides scores. The backward pass has one like it. */
typedef struct {
  plait_labelled condition;
  bool keeps_true;
} plait_selection;

typedef struct plait_site plait_site;

/* A value that is `factor` times one of the op's results, summed over the axes that it lacks. */
typedef struct {
  plait_site *site;
  plait_labelled value;
  plait_attention_role role;
  double factor;
} plait_outlet;

struct plait_site {
  plait_score_axes axes;
  plait_labelled query, key, value, output_gradient;
  plait_labelled scores;
  plait_values members; /* all that is as large as the scores, or made of them, and must go */

  /* How the scores are made of the product. Every rule but the band is complete. */
  plait_attention_rules rules;
  PLAIT_LIST(plait_bias) biases;
  PLAIT_LIST(plait_selection) selections;
  PLAIT_LIST(plait_mask_condition) conditions;

  PLAIT_LIST(plait_outlet) outlets;
  plait_attention_parts built;
};

/* scores.c. Starts a site if the op takes the maximum of scores that a product made. The members
 * are then the values from the scores back to that product. */
plait_site *plait_read_scores(plait_arena *arena, const plait_op *reduce);

/* The band that the site's conditions make. */
plait_attention_rules plait_site_rules(const plait_site *site);

/* rebuild.c. A bit for the role of each outlet. */
unsigned plait_site_roles(const plait_site *site);

bool plait_device_takes_site(plait_module *module, const plait_device *device, plait_site *site);

/* The outlet's new value. The first outlet to need a pass builds it. */
plait_value *plait_build_outlet(plait_builder *b, const plait_device *device,
                                const plait_outlet *outlet);

/* cost.c. Whether the routine should beat the ops as they are, on a CPU. */
bool plait_site_is_quicker(const plait_site *site);

#endif
