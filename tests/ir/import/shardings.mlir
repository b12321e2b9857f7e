// Meshes count without a module around them, too.
sdy.mesh @mesh = <["x"=2]>
func.func @main(%x: tensor<4xf32>) {
  %y = sdy.sharding_constraint %x <@mesh, [{"x"}]> : tensor<4xf32>
  return %y
}
// becomes
module {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%x: tensor<4xf32>) {
    %y = sdy.sharding_constraint %x <@mesh, [{"x"}]> : tensor<4xf32>
    return %y
  }
}

// -----
// What a custom call that becomes nothing says is not about the call before it. Nor is another
// dialect's attribute `device` Plait's.
module {
  sdy.mesh @mesh = <["x"=2]>
  sdy.mesh @second = <[], device_ids=[1]>
  func.func @main(%x: tensor<4xf32>) {
    %y = stablehlo.custom_call @f(%x) {device = ""} : tensor<4xf32>
    %z = stablehlo.custom_call @LayoutConstraint(%y) {
      sdy.sharding_rule = #sdy.op_sharding_rule<([i])->([i]) {i=4}, custom>,
      sdy.sharding = #sdy.sharding_per_value<[<@second, []>]>
    } : tensor<4xf32>
    return %z
  }
}
// becomes
module {
  sdy.mesh @mesh = <["x"=2]>
  func.func @main(%x: tensor<4xf32>) {
    %y = stablehlo.custom_call @f(%x) : tensor<4xf32>
    return %y
  }
}

// -----
sdy.mesh @mesh = <["x"=2, "y"=2]>
func.func @main(%x: tensor<4xf32>) {
  %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%tile: tensor<2xf32>) {
    %free = sdy.sharding_constraint %tile <@mesh, [{"y"}]> : tensor<2xf32>
    %taken = sdy.sharding_constraint %free <@mesh, [{"x"}]> : tensor<2xf32> loc("model.py":5:1)
    sdy.return %taken
  } : tensor<4xf32>
  return %y
}
// fails: model.py:5: sdy.sharding_constraint: the sharding uses an axis that a manual computation around it has taken

// -----
sdy.mesh @mesh = <["x"=2, "y"=2]>
func.func @main(%x: tensor<4xf32>, %small: tensor<2xf32>) {
  %outside = call @constrain(%small) : (tensor<2xf32>) -> tensor<2xf32>
  %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%tile: tensor<2xf32>) {
    %inside = func.call @pass_on(%tile) : (tensor<2xf32>) -> tensor<2xf32>
    sdy.return %inside
  } : tensor<4xf32>
  return %y, %outside
}
func.func private @pass_on(%x: tensor<2xf32>) -> tensor<2xf32> {
  %free = sdy.sharding_constraint %x <@mesh, [{"y"}]> : tensor<2xf32>
  %y = call @constrain(%free) : (tensor<2xf32>) -> tensor<2xf32>
  return %y
}
func.func private @constrain(%x: tensor<2xf32>) -> tensor<2xf32> {
  %taken = sdy.sharding_constraint %x <@mesh, [{"x"}]> : tensor<2xf32> loc("model.py":9:1)
  return %taken
}
// fails: model.py:9: sdy.sharding_constraint: the sharding uses an axis that a manual computation around it has taken

// -----
sdy.mesh @mesh = <["x"=2]>
func.func @main(%x: tensor<4xf32>) {
  %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x", "x"} (%tile: tensor<2xf32>) {
    sdy.return %tile
  } : tensor<4xf32>
  return %y
}
// fails: the axis "x" is named twice
