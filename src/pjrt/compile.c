/* PJRT's calls that compile an executable, or load one on a client. */
#include "pjrt/messages.h"
#include "pjrt/partitioners.h"
#include "pjrt/plugin.h"

typedef struct {
  pjrt_client *client;
  plait_recipe recipe;
  plait_bytes options; /* which, if there are any, take the place of the recipe's */
  bool is_load;
  plait_executable *executable;
} order;

static plait_status carry_out(plait_arena *arena, void *context) {
  order *asked = context;
  plait_client *client = asked->client ? asked->client->client : NULL;
  if (asked->options.size) {
    PLAIT_TRY(plait_pjrt_read_compile_options(arena, asked->options, &asked->recipe));
  }
  if (asked->is_load) return plait_load_recipe(client, &asked->recipe, NULL, &asked->executable);
  PLAIT_TRY(plait_pjrt_ask_partitioners(arena, &asked->recipe));
  return plait_compile_for(client, &asked->recipe, &asked->executable);
}

static plait_status build(order asked, pjrt_executable **handle) {
  PLAIT_TRY(plait_with_arena(carry_out, &asked));
  return plait_pjrt_executable_adopt(asked.client, asked.executable, handle);
}

plait_status plait_pjrt_compile(pjrt_client *client, const char *target,
                                const pjrt_program *program, plait_bytes options,
                                pjrt_executable **handle) {
  pjrt_string format = program->format;
  if (!plait_pjrt_string_is(format, "mlir")) {
    return plait_errorf(PLAIT_UNIMPLEMENTED, "programs come in the format \"mlir\", not \"%.*s\"",
                        (int)format.size, format.data);
  }
  return build((order){client, {program->code, {.target = target}}, options}, handle);
}

static plait_status compile(void *raw) {
  struct {
    pjrt_header header;
    pjrt_client *client;
    const pjrt_program *program;
    plait_bytes options;
    pjrt_executable *handle;
  } *args = raw;
  return plait_pjrt_compile(args->client, NULL, args->program, args->options, &args->handle);
}

static plait_status load(void *raw) {
  struct {
    pjrt_header header;
    pjrt_client *client;
    const pjrt_executable *original;
    plait_bytes options;
    pjrt_executable *handle;
  } *args = raw;
  order asked = {args->client, args->original->executable->recipe, args->options, true};
  return build(asked, &args->handle);
}

void plait_pjrt_add_compile_calls(pjrt_call **calls) {
  calls[PJRT_Client_Compile] = compile;
  calls[PJRT_Client_Load] = load;
}
