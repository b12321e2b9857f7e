// Tuples are flattened, and `if` is a case whose first branch is for false.
func.func @main(%pair: tuple<tensor<i1>, tuple<tensor<f32>, tensor<f32>>>) {
  %p = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<i1>, tuple<tensor<f32>, tensor<f32>>>) -> tensor<i1>
  %inner = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<i1>, tuple<tensor<f32>, tensor<f32>>>) -> tuple<tensor<f32>, tensor<f32>>
  %y = stablehlo.get_tuple_element %inner[1] : (tuple<tensor<f32>, tensor<f32>>) -> tensor<f32>
  %r = "stablehlo.if"(%p) ({
    stablehlo.return %inner : tuple<tensor<f32>, tensor<f32>>
  }, {
    %twice = stablehlo.tuple %y, %y : tuple<tensor<f32>, tensor<f32>>
    stablehlo.return %twice : tuple<tensor<f32>, tensor<f32>>
  }) : (tensor<i1>) -> tuple<tensor<f32>, tensor<f32>>
  return %r
}
// becomes
func.func @main(%p: tensor<i1>, %x: tensor<f32>, %y: tensor<f32>) {
  %i = convert %p : tensor<i32>
  %r:2 = case %i () { return %y, %y } () { return %x, %y } : tensor<f32>, tensor<f32>
  return %r#0, %r#1
}

// -----
// Scalars are broadcast, operands widened, and older ops become the general ones.
func.func @main(%s: tensor<f16>, %x: tensor<3xf16>, %y: tensor<3xf32>) {
  %0 = stablehlo.clamp %s, %x, %x : (tensor<f16>, tensor<3xf16>, tensor<3xf16>) -> tensor<3xf16>
  %1 = stablehlo.broadcast %0, sizes = [2] : (tensor<3xf16>) -> tensor<2x3xf16>
  %2 = stablehlo.dot %1, %y : (tensor<2x3xf16>, tensor<3xf32>) -> tensor<2xf32>
  %3 = stablehlo.get_dimension_size %1, dim = 1 : (tensor<2x3xf16>) -> tensor<i32>
  %4 = stablehlo.slice %x [1:3:9223372036854775807] : (tensor<3xf16>) -> tensor<1xf16>
  %5 = reduce %x, %s {dimensions = [0]} (%a: tensor<f32>, %b: tensor<f32>) { return %a } : tensor<f32>
  %6 = chlo.broadcast_subtract %y, %5 : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  %7 = stablehlo.create_token : !stablehlo.token
  return
}
// becomes
func.func @main(%s: tensor<f16>, %x: tensor<3xf16>, %y: tensor<3xf32>) {
  %low = broadcast_in_dim %s : tensor<3xf16>
  %0 = clamp %low, %x, %x : tensor<3xf16>
  %1 = broadcast_in_dim %0 {broadcast_dimensions = [1]} : tensor<2x3xf16>
  %wide = convert %1 : tensor<2x3xf32>
  %2 = dot_general %wide, %y {lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]} : tensor<2xf32>
  %3 = constant dense<3> : tensor<i32>
  %4 = slice %x {start_indices = [1], limit_indices = [3], strides = [3]} : tensor<1xf16>
  %terms = convert %x : tensor<3xf32>
  %initial = convert %s : tensor<f32>
  %5 = reduce %terms, %initial {dimensions = [0]} (%a: tensor<f32>, %b: tensor<f32>) { return %a } : tensor<f32>
  %each = broadcast_in_dim %5 : tensor<3xf32>
  %6 = subtract %y, %each : tensor<3xf32>
  %7 = after_all : !stablehlo.token
  return
}

// -----
func.func @main(%x: tensor<2x3xf32>, %y: tensor<f32>) {
  %0 = stablehlo.custom_call @LayoutConstraint(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %1:2 = stablehlo.custom_call @solve(%y, %0) {
    backend_config = "", mhlo.backend_config = {"a b" = "\"\n", mode = 76 : ui8, scale = 0.5 : f32},
    operand_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>],
    output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 1, operand_tuple_indices = []>]
  } : (tensor<f32>, tensor<2x3xf32>) -> (tensor<i32>, tensor<2x3xf32>)
  return
}
// becomes
func.func @main(%x: tensor<2x3xf32>, %y: tensor<f32>) {
  %1:2 = custom_call %y, %x {
    call_target_name = "solve", api_version = 4, backend_config = {"a b" = "\22\0A", mode = 76 : ui8, scale = 0.5 : f32},
    operand_layouts = [[], [0, 1]], result_layouts = [[], [1, 0]], result_aliases = [-1, 1]
  } : tensor<i32>, tensor<2x3xf32>
  return
}

// -----
func.func @main(%x: tensor<8xf32>, %s: tensor<f32>) {
  %0 = stablehlo.custom_call @ApproxTopK(%x, %s) {called_computations = [@before], mhlo.backend_config = {reduction_dim = 0}}
      : (tensor<8xf32>, tensor<f32>) -> tensor<2xf32>
  return %0
}
func.func private @before(%a: tensor<f32>, %b: tensor<f32>) {
  %p = compare %a, %b {comparison_direction = GT} : tensor<i1>
  return %p
}
// passes: inline
// becomes
func.func @main(%x: tensor<8xf32>, %s: tensor<f32>) {
  %sorted = sort %x {dimension = 0, is_stable = true} (%a: tensor<f32>, %b: tensor<f32>) {
    %p = compare %a, %b {comparison_direction = GT} : tensor<i1>
    return %p
  } : tensor<8xf32>
  %0 = stablehlo.slice %sorted [0:2] : (tensor<8xf32>) -> tensor<2xf32>
  return %0
}

// -----
func.func @main(%x: tensor<2x3x4x7xf32>, %y: tensor<2x4x5xf32>, %i: tensor<2x6xi32>) {
  %0 = stablehlo.einsum %x, %y, config = "bijz,bjk->kbi" : (tensor<2x3x4x7xf32>, tensor<2x4x5xf32>) -> tensor<5x2x3xf32>
  %1 = "stablehlo.torch_index_select"(%y, %i) {dim = 2, batch_dims = 1} : (tensor<2x4x5xf32>, tensor<2x6xi32>) -> tensor<2x4x6xf32>
  return
}
// becomes
func.func @main(%x: tensor<2x3x4x7xf32>, %y: tensor<2x4x5xf32>, %i: tensor<2x6xi32>) {
  %zero = constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [3] : (tensor<2x3x4x7xf32>, tensor<f32>) -> tensor<2x3x4xf32>
  %product = stablehlo.dot_general %sum, %y, batching_dims = [0] x [0], contracting_dims = [2] x [1] : tensor<2x3x5xf32>
  %0 = transpose %product {permutation = [2, 0, 1]} : tensor<5x2x3xf32>
  %1 = gather %y, %i {offset_dims = [1], collapsed_slice_dims = [2], operand_batching_dims = [0], start_indices_batching_dims = [0],
                      start_index_map = [2], index_vector_dim = 2, slice_sizes = [1, 4, 1]} : tensor<2x4x6xf32>
  return
}

// -----
// A future is its value.
func.func @main(%x: tensor<8xf32>) {
  %future = "stablehlo.async_start"(%x) ({
  ^bb0(%inner: tensor<8xf32>):
    %part = stablehlo.slice %inner [0:2] : (tensor<8xf32>) -> tensor<2xf32>
    stablehlo.return %part : tensor<2xf32>
  }) : (tensor<8xf32>) -> !stablehlo.future<tensor<2xf32>>
  %y = "stablehlo.async_done"(%future) : (!stablehlo.future<tensor<2xf32>>) -> tensor<2xf32>
  return %y
}
// becomes
func.func @main(%x: tensor<8xf32>) {
  %y = stablehlo.slice %x [0:2] : (tensor<8xf32>) -> tensor<2xf32>
  return %y
}

// -----
// The only public function is the entry, whatever the others are called.
func.func private @main() { return }
func.func @entry() { return }
// becomes
func.func @entry() { return }
