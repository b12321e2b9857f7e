/* Chooses an engine for a graph: the first of the heuristics' whose numerics are acceptable, which
 * compiles, and which fits the workspace. Nothing is timed, so the choice is always the same. */
#include "cuda/routines/method.h"

#if PLAIT_HAS_CUDNN

#include "cuda/routines/cudnn/graph.h"

/* Earlier versions need workarounds in attention's masks. */
enum { OLDEST_VERSION = 91600, MOST_CONFIGURATIONS = 64 };

static plait_status get(plait_cudnn_descriptor from, plait_cudnn_attribute wanted, int64_t *count) {
  return PLAIT_CUDNN(cudnnBackendGetAttribute, from, wanted.name, wanted.type, wanted.count, count,
                     (void *)wanted.values);
}

static plait_status read_notes(plait_cudnn_descriptor configuration, plait_cudnn_descriptor engine,
                               unsigned *bits) {
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count = 0;
  PLAIT_TRY(get(configuration, (plait_cudnn_attribute)PLAIT_CUDNN_LINK(ENGINECFG_ENGINE, engine),
                &count));
  PLAIT_TRY(get(engine,
                (plait_cudnn_attribute)PLAIT_CUDNN_ARRAY(ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE,
                                                         PLAIT_COUNT_OF(notes), notes),
                &count));
  count = plait_min(count, CUDNN_NUMERICAL_NOTE_TYPE_COUNT); /* a later cuDNN may have more */
  for (int64_t i = 0; i < count; i++) *bits |= 1U << notes[i];
  return NULL;
}

static plait_status check_numerics(const plait_cudnn_graph *graph,
                                   plait_cudnn_descriptor configuration) {
  plait_cudnn_descriptor engine;
  unsigned notes = 0;
  PLAIT_TRY(PLAIT_CUDNN(cudnnBackendCreateDescriptor, CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
  plait_status status = read_notes(configuration, engine, &notes);
  plait_cudnn.cudnnBackendDestroyDescriptor(engine);
  if (status || !(notes & graph->refused_notes)) return status;
  return plait_errorf(PLAIT_UNIMPLEMENTED, "an engine is not exact or repeatable enough");
}

static plait_status check_workspace(plait_cudnn_descriptor plan, int64_t room) {
  int64_t needed = 0, count = 0;
  PLAIT_TRY(get(
      plan,
      (plait_cudnn_attribute)PLAIT_CUDNN_ARRAY(EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &needed),
      &count));
  if (needed <= room) return NULL;
  return plait_errorf(PLAIT_UNIMPLEMENTED,
                      "an engine wants %" PRId64 " bytes of workspace, and has %" PRId64, needed,
                      room);
}

typedef struct {
  plait_cudnn_graph *graph;
  plait_cudnn_target target;
  plait_cudnn_descriptor operations;
  int64_t room;
  plait_status refusal; /* of the first engine */
} search;

static plait_status try_configuration(const search *s, plait_cudnn_descriptor configuration) {
  PLAIT_TRY(check_numerics(s->graph, configuration));
  const plait_cudnn_attribute attributes[] = {
      PLAIT_CUDNN_ONE(EXECUTION_PLAN_HANDLE, HANDLE, cudnnHandle_t, s->target.handle),
      PLAIT_CUDNN_LINK(EXECUTION_PLAN_DEVICEPROP, s->target.properties),
      PLAIT_CUDNN_LINK(EXECUTION_PLAN_ENGINE_CONFIG, configuration),
  };
  plait_cudnn_descriptor plan;
  PLAIT_TRY(plait_cudnn_create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, attributes,
                               PLAIT_COUNT_OF(attributes), &plan));
  plait_status status = check_workspace(plan, s->room);
  if (status) {
    plait_cudnn.cudnnBackendDestroyDescriptor(plan);
  } else {
    s->graph->plan = plan;
  }
  return status;
}

static plait_status try_configurations(search *s, plait_cudnn_descriptor heuristics,
                                       plait_cudnn_descriptor *configurations) {
  for (int i = 0; i < MOST_CONFIGURATIONS; i++) {
    PLAIT_TRY(PLAIT_CUDNN(cudnnBackendCreateDescriptor, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                          &configurations[i]));
  }
  int64_t count = 0;
  PLAIT_TRY(get(heuristics,
                (plait_cudnn_attribute)PLAIT_CUDNN_ARRAY(ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR,
                                                         MOST_CONFIGURATIONS, configurations),
                &count));
  plait_cudnn_graph *graph = s->graph;
  for (int64_t i = 0; i < plait_min(count, MOST_CONFIGURATIONS) && !graph->plan; i++) {
    s->refusal = plait_status_first(s->refusal, try_configuration(s, configurations[i]));
    if (!graph->plan) continue;
    graph->descriptors[graph->descriptor_count++] = configurations[i];
    configurations[i] = NULL;
  }
  return NULL;
}

static plait_status try_mode(search *s, cudnnBackendHeurMode_t mode) {
  const plait_cudnn_attribute attributes[] = {
      PLAIT_CUDNN_LINK(ENGINEHEUR_OPERATION_GRAPH, s->operations),
      PLAIT_CUDNN_ONE(ENGINEHEUR_MODE, HEUR_MODE, cudnnBackendHeurMode_t, mode),
      PLAIT_CUDNN_LINK(ENGINEHEUR_DEVICEPROP, s->target.properties),
  };
  plait_cudnn_descriptor heuristics, configurations[MOST_CONFIGURATIONS] = {0};
  PLAIT_TRY(plait_cudnn_create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, attributes,
                               PLAIT_COUNT_OF(attributes), &heuristics));
  plait_status status = try_configurations(s, heuristics, configurations);
  for (int i = 0; i < MOST_CONFIGURATIONS; i++) {
    if (configurations[i]) plait_cudnn.cudnnBackendDestroyDescriptor(configurations[i]);
  }
  plait_cudnn.cudnnBackendDestroyDescriptor(heuristics);
  return status;
}

static plait_status find_engine(search s) {
  static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
  for (size_t i = 0; i < PLAIT_COUNT_OF(modes) && !s.graph->plan; i++) {
    plait_status status = try_mode(&s, modes[i]);
    s.refusal = plait_status_first(s.refusal, status);
  }
  if (s.graph->plan) {
    plait_status_free(s.refusal);
    return NULL;
  }
  if (s.refusal) return plait_status_wrap(s.refusal, "cuDNN has no plan");
  return plait_errorf(PLAIT_UNIMPLEMENTED, "cuDNN has no plan: no engine takes the graph");
}

plait_status plait_cudnn_plan(plait_cudnn_target target, const plait_routine *routine,
                              const plait_cuda_arrangement *arrangement, plait_cudnn_graph *graph) {
  if (routine->kind == PLAIT_ROUTINE_ATTENTION) {
    plait_cudnn_build_attention(graph, routine, arrangement);
  } else {
    plait_cudnn_build_convolution(graph, routine);
  }
  const plait_cudnn_attribute attributes[] = {
      PLAIT_CUDNN_ONE(OPERATIONGRAPH_HANDLE, HANDLE, cudnnHandle_t, target.handle),
      PLAIT_CUDNN_ARRAY(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, graph->operation_count,
                        graph->operations),
  };
  plait_cudnn_descriptor operations = plait_cudnn_add(
      graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, attributes, PLAIT_COUNT_OF(attributes));
  PLAIT_TRY(plait_status_clone(graph->failure));
  graph->handle = target.handle;
  return find_engine(
      (search){graph, target, operations, arrangement->workspace_size - graph->own_workspace});
}

plait_status plait_cudnn_plan_on_gpu(void **handle, const plait_routine *routine,
                                     const plait_cuda_arrangement *arrangement, void *graph) {
  size_t version = plait_cudnn.cudnnGetVersion();
  if (version < OLDEST_VERSION) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "cuDNN is version %zu, and Plait needs %d",
                        version, OLDEST_VERSION);
  }
  cudnnHandle_t own = *handle;
  if (!own) PLAIT_TRY(PLAIT_CUDNN(cudnnCreate, &own));
  *handle = own;
  return plait_cudnn_plan((plait_cudnn_target){own}, routine, arrangement, graph);
}

void plait_cudnn_close(void *handle) {
  plait_cudnn.cudnnDestroy(handle);
}

#endif
