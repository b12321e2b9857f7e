/* Whether the attention routine would be quicker than the ops that it replaces.
 *
 * While the scores stay in cache it need not be: its backward pass makes them again, and it copies
 * what it reads. It wins by skipping hidden pairs. Costs are for one head, in multiply-adds, and
 * were fitted to timings of both on an AVX2 machine. */
#include <math.h>

#include "compiler/attention/site.h"

enum {
  PLAIN_PASSES = 35, /* for each pair, in each direction */
  FUSED_PASSES = 30,
  PANEL = 32,      /* queries that the routine takes together */
  FEW_QUERIES = 8, /* up to here, both are bound by reading the keys and values */
  READ_COST = 6,   /* of each of their elements */
  FEW_SETUP = 14000,
  QUERY_SETUP = 1000,
  QUERY_COPIES = 20, /* for each element of a query and of its output */
  KEY_COPIES = 5,
  GRADIENT_COPIES = 25,
};

/* This many scores leave the cache, and their memory matters more than a little time. */
#define MANY_SCORES 0x1p23
#define WORTH_OF_MEMORY 1.3

typedef struct {
  double queries, keys, depth, width;
  double seen_keys; /* by a panel, on average */
  unsigned roles;
} sizes;

static double has(const sizes *n, plait_attention_role role) {
  return n->roles >> role & 1;
}

static double mean_seen_keys(plait_attention_rules rules, double queries, double keys) {
  enum { SAMPLES = 16 };
  double panel = fmin(queries, PANEL), sum = 0;
  for (int i = 0; i < SAMPLES; i++) {
    double first = (queries - panel) * (i + 0.5) / SAMPLES;
    sum += fmax(
        fmin(first + panel + (double)rules.highest, keys) - fmax(first + (double)rules.lowest, 0),
        0);
  }
  return sum / SAMPLES;
}

static double plain_cost(const sizes *n, bool has_backward) {
  double depths = 1 + has(n, PLAIT_ATTENTION_QUERY_GRADIENT) + has(n, PLAIT_ATTENTION_KEY_GRADIENT);
  double widths =
      has(n, PLAIT_ATTENTION_OUTPUT) + has(n, PLAIT_ATTENTION_VALUE_GRADIENT) + has_backward;
  return n->queries * n->keys *
         (depths * n->depth + widths * n->width + (1 + has_backward) * PLAIN_PASSES);
}

static double fused_cost(const sizes *n, bool has_backward) {
  double pairs = ceil(n->queries / PANEL) * PANEL * n->seen_keys, both = n->depth + n->width;
  double forward = pairs * (both + FUSED_PASSES) +
                   n->queries * (QUERY_SETUP + QUERY_COPIES * both) + n->keys * KEY_COPIES * both;
  double backward = pairs * (2 * both + n->depth + FUSED_PASSES) + n->queries * QUERY_SETUP +
                    (n->queries + n->keys) * GRADIENT_COPIES * both;
  return has_backward ? forward + backward : forward;
}

/* A cache that has a mask of its own is taken to be half full, and only its keys are skipped. */
static bool is_quicker_for_few(const plait_site *site, const sizes *n) {
  double seen = n->seen_keys;
  PLAIT_EACH (condition, site->conditions) {
    if (condition.kind != PLAIT_CONDITION_BAND) seen = fmin(seen, n->keys / 2);
  }
  double skipped = site->rules.hiding == PLAIT_HIDDEN_IS_FILL ? n->keys - seen : 0;
  return skipped * n->depth * READ_COST + n->queries * n->keys * (PLAIN_PASSES - FUSED_PASSES) >
         n->queries * FEW_SETUP;
}

bool plait_site_is_quicker(const plait_site *site) {
  const plait_score_axes *axes = &site->axes;
  sizes n = {(double)plait_labels_size(axes, plait_label(axes->query)),
             (double)axes->sizes[axes->key], (double)axes->sizes[PLAIT_AXIS_DEPTH],
             (double)axes->sizes[PLAIT_AXIS_WIDTH], .roles = plait_site_roles(site)};
  n.seen_keys = mean_seen_keys(plait_site_rules(site), n.queries, n.keys);
  bool has_backward = n.roles != 1U << PLAIT_ATTENTION_OUTPUT;
  if (n.queries <= FEW_QUERIES && !has_backward) return is_quicker_for_few(site, &n);

  /* A small fill leaves weight on the hidden pairs, and an added one cannot be told from a bias. */
  bool skips = site->rules.fill < -1000 &&
               (site->rules.hiding == PLAIT_HIDDEN_IS_FILL || !site->biases.count);
  if (!skips) n.seen_keys = n.keys;
  bool has_many = (double)plait_labels_size(axes, site->scores.labels) >= MANY_SCORES &&
                  fmin(n.queries, n.keys) >= 2 * (n.depth + n.width);
  return fused_cost(&n, has_backward) <
         plain_cost(&n, has_backward) * (has_many ? WORTH_OF_MEMORY : 1);
}
