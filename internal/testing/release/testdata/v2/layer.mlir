// Weights, an open size, a reduction, and a second function that updates a cache.
func.func @main(%x: tensor<?x4xf32>) -> (tensor<?x16xf32>, tensor<f32>) {
  %count = stablehlo.iota dim = 0 : tensor<64xf32>
  %wave = stablehlo.sine %count : tensor<64xf32>
  %w = stablehlo.reshape %wave : (tensor<64xf32>) -> tensor<4x16xf32>
  %p = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<?x4xf32>, tensor<4x16xf32>) -> tensor<?x16xf32>
  %y = stablehlo.tanh %p : tensor<?x16xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0, 1] : (tensor<?x16xf32>, tensor<f32>) -> tensor<f32>
  return %y, %sum : tensor<?x16xf32>, tensor<f32>
}

func.func @remember(%cache: tensor<3x2xf16>, %row: tensor<1x2xf16>, %at: tensor<i32>) -> tensor<3x2xf16> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %next = stablehlo.dynamic_update_slice %cache, %row, %at, %zero : (tensor<3x2xf16>, tensor<1x2xf16>, tensor<i32>, tensor<i32>) -> tensor<3x2xf16>
  return %next : tensor<3x2xf16>
}

func.func @nibbles(%x: tensor<5xi4>) -> tensor<5xi4> {
  %y = stablehlo.add %x, %x : tensor<5xi4>
  return %y : tensor<5xi4>
}
