/* What a custom call says about how it may be sharded. */
#ifndef PLAIT_IMPORT_TRANSLATE_SHARDING_RULE_H
#define PLAIT_IMPORT_TRANSLATE_SHARDING_RULE_H

#include "import/translate/translate.h"

/* Gives the op its attribute sharding_rule, if the source has a rule or counts its batch
 * dimensions. */
void plait_read_sharding_rule(const plait_translation *t, plait_op *op);

#endif
