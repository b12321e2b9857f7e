// What version_1.plait and version_1_portable.plait hold. They must open for ever.
func.func @main(%x: tensor<2x3xf32>) -> tensor<2xf32> {
  %weights = stablehlo.constant dense<[1.0, 10.0, 100.0]> : tensor<3xf32>
  %y = stablehlo.dot_general %x, %weights, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
