func.func @main() {
  %0 = stablehlo.negate %oops : tensor<f32>
  return
}
// fails: line 2, column 25, at '%oops : tensor<f32>': this value is not defined here

// -----
func.func @main(%x: tensor<f32>) {
  %x = negate %x : tensor<f32>
  return
}
// fails: this value is already defined

// -----
func.func @main(%i: tensor<i32>) {
  %0 = case %i () { return %0 } : tensor<i32>
  return
}
// fails: this value is not defined here

// -----
func.func @main(%x: tensor<f32>) {
  %0:2 = negate %x : tensor<f32>
  return
}
// fails: the op has 1 results but 2 are named

// -----
func.func @main(%x: tensor<f32>) {
  %0 = stablehlo.negate %x : (tensor<f64>) -> tensor<f32>
  return
}
// fails: type 1 of these is not the type of its value

// -----
func.func @main(%x: tensor<f32>) -> tensor<i32> {
  return %x
}
// fails: type 1 of these is not the type of its value

// -----
func.func @main() {
  %0 = constant dense<[1, 2]> : tensor<3xi32>
  return
}
// fails: the row has 2 elements but the type says 3

// -----
func.func @main() {
  %0 = constant dense<256> : tensor<i8>
  return
}
// fails: at '256> : tensor<i8>': the number is too large for its type

// -----
func.func @main() {
  %0 = constant dense<1.5> : tensor<i32>
  return
}
// fails: at '.5> : tensor<i32>': expected '>'

// -----
func.func @main() {
  %0 = constant dense<"0x000000"> : tensor<2xi16>
  return
}
// fails: the amount of data does not suit

// -----
func.func @main() {
  %0 = stablehlo.constant dense_resource<__elided__> : tensor<99xf32>
  return
}
// fails: dense_resource constants are not supported

// -----
func.func @main() {
  return
// fails: at the end of the text

// -----
func.func private @other() { return }
// fails: the program has no function @main

// -----
func.func @main() { return }
func.func @main() { return }
// fails: @main is defined twice

// -----
func.func @main() {
  %0 = constant dense<1> : tensor<i8>
}
// fails: a region does not end with a return

// -----
func.func @main(%x: tensor<f32>) {
  %0 = stablehlo.frobnicate %x : tensor<f32> loc(callsite("f"(#inner) at "outer.py":9:9))
  return
}
#inner = loc(fused[unknown, "model.py":41:2])
// fails: model.py:41: frobnicate: the op stablehlo.frobnicate is not supported

// -----
func.func @main(%x: tensor<?xf32>) {
  return
}
// fails: dynamic shapes are not supported

// -----
func.func @main(%x: tensor<f32>) {
  %0 = stablehlo.uniform_quantize %x : (tensor<f32>) -> tensor<!quant.uniform<i8:f32, 0.5:3>> loc("q.py":2:1)
  return
}
// fails: q.py:2: uniform_quantize: quantised types are not supported

// -----
func.func @main(%x: tensor<4xf6E2M3FN>) {
  return
}
// fails: values of type f6E2M3FN are not supported

// -----
func.func @main(%x: tensor<99999999x99999999xf32>) {
  return
}
// fails: 2^48 elements

// -----
func.func @main(%x: tensor<2x2xf32>) {
  %0 = stablehlo.unary_einsum %x, config = "aa->a" : (tensor<2x2xf32>) -> tensor<2xf32>
  return
}
// fails: a letter of its own

// -----
func.func @main(%x: tensor<3xf32>) {
  %0 = stablehlo.reverse %x, dimz = [0] : tensor<3xf32>
  return
}
// fails: the attribute dimensions is missing

// -----
func.func @main(%x: tensor<3xf32>) {
  %0 = stablehlo.concatenate %x, %x : tensor<6xf32>
  return
}
// fails: the attribute dimension is missing

// -----
func.func @main(%x: tensor<f32>, %shape: tensor<1xi64>) {
  %0 = stablehlo.rng %x, %x, %shape, distribution = UNIFROM : tensor<3xf32>
  return
}
// fails: rng_distribution cannot be UNIFROM

// -----
func.func @main(%x: tensor<f32>) {
  %0:2 = "stablehlo.all_reduce"(%x, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1:2 = "stablehlo.all_reduce"(%a, %b) ({
    ^bb0(%c: tensor<f32>, %d: tensor<f32>):
      return %c
    }) {replica_groups = dense<0> : tensor<1x1xi64>} : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
    return %1#0
  }) {replica_groups = dense<0> : tensor<1x1xi64>} : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return
}
// fails: cannot stand in the region of another collective

// -----
func.func @main(%q: tensor<1x4x8x8xf16>, %k: tensor<1x2x8x8xf16>) {
  %0:2 = stablehlo.custom_call @__cudnn$fmhaScaleBiasSoftmax(%q, %k, %k, %k) {
    backend_config = "{\22bmm1_dot_dimension_numbers\22: {\22rhs_batch_dimensions\22: [0, 1]}}"
  } : tensor<1x4x8x8xf16>, tensor<0xui8>
  return
}
// fails: operand 3 must have 4 heads, or one

// -----
func.func @main(%x: tensor<2x2xf32>) {
  %y = "stablehlo.reverse"(%x) {dimensions = array<i64: 0>, dimensions = array<i64: 1>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y
}
// fails: the attribute dimensions is given twice

// -----
func.func @main(%x: tensor<2x2xf32>) {
  %y = "stablehlo.reverse"(%x) <{dimensions = array<i64: 0>}> {dimensions = array<i64: 1>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y
}
// fails: the attribute dimensions is given twice

// -----
func.func @main(%x: tensor<2x2xf32> {tf.aliasing_output = 0, tf.aliasing_output = 1}) {
  return %x, %x
}
// fails: the attribute tf.aliasing_output is given twice
