func.func public @init(%arg0: tensor<ui32>) -> (tensor<i32> {jax.result_info = "result[0]"}, tensor<3x32xf32> {jax.result_info = "result[1]"}, tensor<33x32xf32> {jax.result_info = "result[2]"}, tensor<33x2xf32> {jax.result_info = "result[3]"}) {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %cst = stablehlo.constant dense<5.65685415> : tensor<f32>
  %cst_0 = stablehlo.constant dense<1.41421354> : tensor<f32>
  %c_1 = stablehlo.constant dense<4294967295> : tensor<ui32>
  %c_2 = stablehlo.constant dense<32> : tensor<ui32>
  %0 = stablehlo.shift_right_logical %arg0, %c_2 : tensor<ui32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<ui32>) -> tensor<1xui32>
  %2 = stablehlo.and %arg0, %c_1 : tensor<ui32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<ui32>) -> tensor<1xui32>
  %4 = stablehlo.concatenate %1, %3, dim = 0 : (tensor<1xui32>, tensor<1xui32>) -> tensor<2xui32>
  %5 = call @init._threefry_split(%4) : (tensor<2xui32>) -> tensor<3x2xui32>
  %6 = stablehlo.slice %5 [0:1, 0:2] : (tensor<3x2xui32>) -> tensor<1x2xui32>
  %7 = stablehlo.reshape %6 : (tensor<1x2xui32>) -> tensor<2xui32>
  %8 = call @init._normal(%7) : (tensor<2xui32>) -> tensor<3x32xf32>
  %9 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<3x32xf32>
  %10 = stablehlo.divide %8, %9 : tensor<3x32xf32>
  %11 = stablehlo.slice %5 [1:2, 0:2] : (tensor<3x2xui32>) -> tensor<1x2xui32>
  %12 = stablehlo.reshape %11 : (tensor<1x2xui32>) -> tensor<2xui32>
  %13 = call @init._normal_31(%12) : (tensor<2xui32>) -> tensor<33x32xf32>
  %14 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<33x32xf32>
  %15 = stablehlo.divide %13, %14 : tensor<33x32xf32>
  %16 = stablehlo.slice %5 [2:3, 0:2] : (tensor<3x2xui32>) -> tensor<1x2xui32>
  %17 = stablehlo.reshape %16 : (tensor<1x2xui32>) -> tensor<2xui32>
  %18 = call @init._normal_56(%17) : (tensor<2xui32>) -> tensor<33x2xf32>
  %19 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<33x2xf32>
  %20 = stablehlo.divide %18, %19 : tensor<33x2xf32>
  return %c, %10, %15, %20 : tensor<i32>, tensor<3x32xf32>, tensor<33x32xf32>, tensor<33x2xf32>
}
func.func private @init._threefry_split(%arg0: tensor<2xui32>) -> tensor<3x2xui32> {
  %c = stablehlo.constant dense<32> : tensor<ui64>
  %c_0 = stablehlo.constant dense<1> : tensor<ui64>
  %0 = stablehlo.slice %arg0 [0:1] : (tensor<2xui32>) -> tensor<1xui32>
  %1 = stablehlo.reshape %0 : (tensor<1xui32>) -> tensor<ui32>
  %2 = stablehlo.slice %arg0 [1:2] : (tensor<2xui32>) -> tensor<1xui32>
  %3 = stablehlo.reshape %2 : (tensor<1xui32>) -> tensor<ui32>
  %4 = stablehlo.iota dim = 0 : tensor<3xui64>
  %5 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<ui64>) -> tensor<3xui64>
  %6 = stablehlo.multiply %5, %4 : tensor<3xui64>
  %7 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<ui64>) -> tensor<3xui64>
  %8 = stablehlo.shift_right_logical %6, %7 : tensor<3xui64>
  %9 = stablehlo.convert %6 : (tensor<3xui64>) -> tensor<3xui32>
  %10 = stablehlo.convert %8 : (tensor<3xui64>) -> tensor<3xui32>
  %11:2 = call @init.threefry2x32(%1, %3, %10, %9) : (tensor<ui32>, tensor<ui32>, tensor<3xui32>, tensor<3xui32>) -> (tensor<3xui32>, tensor<3xui32>)
  %12 = stablehlo.broadcast_in_dim %11#0, dims = [0] : (tensor<3xui32>) -> tensor<3x1xui32>
  %13 = stablehlo.broadcast_in_dim %11#1, dims = [0] : (tensor<3xui32>) -> tensor<3x1xui32>
  %14 = stablehlo.concatenate %12, %13, dim = 1 : (tensor<3x1xui32>, tensor<3x1xui32>) -> tensor<3x2xui32>
  return %14 : tensor<3x2xui32>
}
func.func private @init.threefry2x32(%arg0: tensor<ui32>, %arg1: tensor<ui32>, %arg2: tensor<3xui32>, %arg3: tensor<3xui32>) -> (tensor<3xui32>, tensor<3xui32>) {
  %c = stablehlo.constant dense<1> : tensor<i32>
  %c_0 = stablehlo.constant dense<5> : tensor<i32>
  %c_1 = stablehlo.constant dense<0> : tensor<i32>
  %c_2 = stablehlo.constant dense<466688986> : tensor<ui32>
  %c_3 = stablehlo.constant dense<[13, 15, 26, 6]> : tensor<4xui32>
  %c_4 = stablehlo.constant dense<[17, 29, 16, 24]> : tensor<4xui32>
  %0 = stablehlo.xor %arg0, %arg1 : tensor<ui32>
  %1 = stablehlo.xor %0, %c_2 : tensor<ui32>
  %2 = stablehlo.broadcast_in_dim %arg0, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %3 = stablehlo.add %arg2, %2 : tensor<3xui32>
  %4 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %5 = stablehlo.add %arg3, %4 : tensor<3xui32>
  %6:9 = stablehlo.while(%iterArg = %c_1, %iterArg_5 = %c_1, %iterArg_6 = %3, %iterArg_7 = %5, %iterArg_8 = %arg1, %iterArg_9 = %1, %iterArg_10 = %arg0, %iterArg_11 = %c_3, %iterArg_12 = %c_4) : tensor<i32>, tensor<i32>, tensor<3xui32>, tensor<3xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  cond {
    %7 = stablehlo.compare  LT, %iterArg, %c_0,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %7 : tensor<i1>
  } do {
    %7:8 = func.call @init.closed_call(%iterArg_5, %iterArg_6, %iterArg_7, %iterArg_8, %iterArg_9, %iterArg_10, %iterArg_11, %iterArg_12) : (tensor<i32>, tensor<3xui32>, tensor<3xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) -> (tensor<i32>, tensor<3xui32>, tensor<3xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>)
    %8 = stablehlo.add %iterArg, %c : tensor<i32>
    stablehlo.return %8, %7#0, %7#1, %7#2, %7#3, %7#4, %7#5, %7#6, %7#7 : tensor<i32>, tensor<i32>, tensor<3xui32>, tensor<3xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  }
  return %6#2, %6#3 : tensor<3xui32>, tensor<3xui32>
}
func.func private @init.closed_call(%arg0: tensor<i32>, %arg1: tensor<3xui32>, %arg2: tensor<3xui32>, %arg3: tensor<ui32>, %arg4: tensor<ui32>, %arg5: tensor<ui32>, %arg6: tensor<4xui32>, %arg7: tensor<4xui32>) -> (tensor<i32>, tensor<3xui32>, tensor<3xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) {
  %c = stablehlo.constant dense<32> : tensor<ui32>
  %c_0 = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %1 = stablehlo.slice %arg6 [0:1] : (tensor<4xui32>) -> tensor<1xui32>
  %2 = stablehlo.reshape %1 : (tensor<1xui32>) -> tensor<ui32>
  %3 = stablehlo.add %arg1, %arg2 : tensor<3xui32>
  %4 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %5 = stablehlo.shift_left %arg2, %4 : tensor<3xui32>
  %6 = stablehlo.subtract %c, %2 : tensor<ui32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %8 = stablehlo.shift_right_logical %arg2, %7 : tensor<3xui32>
  %9 = stablehlo.or %5, %8 : tensor<3xui32>
  %10 = stablehlo.xor %3, %9 : tensor<3xui32>
  %11 = stablehlo.slice %arg6 [1:2] : (tensor<4xui32>) -> tensor<1xui32>
  %12 = stablehlo.reshape %11 : (tensor<1xui32>) -> tensor<ui32>
  %13 = stablehlo.add %3, %10 : tensor<3xui32>
  %14 = stablehlo.broadcast_in_dim %12, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %15 = stablehlo.shift_left %10, %14 : tensor<3xui32>
  %16 = stablehlo.subtract %c, %12 : tensor<ui32>
  %17 = stablehlo.broadcast_in_dim %16, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %18 = stablehlo.shift_right_logical %10, %17 : tensor<3xui32>
  %19 = stablehlo.or %15, %18 : tensor<3xui32>
  %20 = stablehlo.xor %13, %19 : tensor<3xui32>
  %21 = stablehlo.slice %arg6 [2:3] : (tensor<4xui32>) -> tensor<1xui32>
  %22 = stablehlo.reshape %21 : (tensor<1xui32>) -> tensor<ui32>
  %23 = stablehlo.add %13, %20 : tensor<3xui32>
  %24 = stablehlo.broadcast_in_dim %22, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %25 = stablehlo.shift_left %20, %24 : tensor<3xui32>
  %26 = stablehlo.subtract %c, %22 : tensor<ui32>
  %27 = stablehlo.broadcast_in_dim %26, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %28 = stablehlo.shift_right_logical %20, %27 : tensor<3xui32>
  %29 = stablehlo.or %25, %28 : tensor<3xui32>
  %30 = stablehlo.xor %23, %29 : tensor<3xui32>
  %31 = stablehlo.slice %arg6 [3:4] : (tensor<4xui32>) -> tensor<1xui32>
  %32 = stablehlo.reshape %31 : (tensor<1xui32>) -> tensor<ui32>
  %33 = stablehlo.add %23, %30 : tensor<3xui32>
  %34 = stablehlo.broadcast_in_dim %32, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %35 = stablehlo.shift_left %30, %34 : tensor<3xui32>
  %36 = stablehlo.subtract %c, %32 : tensor<ui32>
  %37 = stablehlo.broadcast_in_dim %36, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %38 = stablehlo.shift_right_logical %30, %37 : tensor<3xui32>
  %39 = stablehlo.or %35, %38 : tensor<3xui32>
  %40 = stablehlo.xor %33, %39 : tensor<3xui32>
  %41 = stablehlo.broadcast_in_dim %arg3, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %42 = stablehlo.add %33, %41 : tensor<3xui32>
  %43 = stablehlo.broadcast_in_dim %arg4, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %44 = stablehlo.add %40, %43 : tensor<3xui32>
  %45 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %46 = stablehlo.convert %45 : (tensor<i32>) -> tensor<ui32>
  %47 = stablehlo.broadcast_in_dim %46, dims = [] : (tensor<ui32>) -> tensor<3xui32>
  %48 = stablehlo.add %44, %47 : tensor<3xui32>
  return %0, %42, %48, %arg4, %arg5, %arg3, %arg7, %arg6 : tensor<i32>, tensor<3xui32>, tensor<3xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
}
func.func private @init._normal(%arg0: tensor<2xui32>) -> tensor<3x32xf32> {
  %0 = call @init._normal_real(%arg0) : (tensor<2xui32>) -> tensor<3x32xf32>
  return %0 : tensor<3x32xf32>
}
func.func private @init._normal_real(%arg0: tensor<2xui32>) -> tensor<3x32xf32> {
  %cst = stablehlo.constant dense<0x7F800000> : tensor<3x32xf32>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<3x32xf32>
  %cst_1 = stablehlo.constant dense<2.83297682> : tensor<3x32xf32>
  %cst_2 = stablehlo.constant dense<1.50140941> : tensor<3x32xf32>
  %cst_3 = stablehlo.constant dense<1.00167406> : tensor<3x32xf32>
  %cst_4 = stablehlo.constant dense<0.246640727> : tensor<3x32xf32>
  %cst_5 = stablehlo.constant dense<0.00943887047> : tensor<3x32xf32>
  %cst_6 = stablehlo.constant dense<-0.00417768164> : tensor<3x32xf32>
  %cst_7 = stablehlo.constant dense<-0.0076224613> : tensor<3x32xf32>
  %cst_8 = stablehlo.constant dense<-0.00125372503> : tensor<3x32xf32>
  %cst_9 = stablehlo.constant dense<0.00573950773> : tensor<3x32xf32>
  %cst_10 = stablehlo.constant dense<2.1858087E-4> : tensor<3x32xf32>
  %cst_11 = stablehlo.constant dense<-0.00367342844> : tensor<3x32xf32>
  %cst_12 = stablehlo.constant dense<-4.39150654E-6> : tensor<3x32xf32>
  %cst_13 = stablehlo.constant dense<0.00134934322> : tensor<3x32xf32>
  %cst_14 = stablehlo.constant dense<-3.5233877E-6> : tensor<3x32xf32>
  %cst_15 = stablehlo.constant dense<1.00950558E-4> : tensor<3x32xf32>
  %cst_16 = stablehlo.constant dense<3.43273939E-7> : tensor<3x32xf32>
  %cst_17 = stablehlo.constant dense<-2.00214257E-4> : tensor<3x32xf32>
  %cst_18 = stablehlo.constant dense<2.81022636E-8> : tensor<3x32xf32>
  %cst_19 = stablehlo.constant dense<3.000000e+00> : tensor<3x32xf32>
  %cst_20 = stablehlo.constant dense<2.500000e+00> : tensor<3x32xf32>
  %cst_21 = stablehlo.constant dense<5.000000e+00> : tensor<3x32xf32>
  %cst_22 = stablehlo.constant dense<1.41421354> : tensor<f32>
  %cst_23 = stablehlo.constant dense<-0.99999994> : tensor<f32>
  %cst_24 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %0 = call @init._uniform(%arg0, %cst_23, %cst_24) : (tensor<2xui32>, tensor<f32>, tensor<f32>) -> tensor<3x32xf32>
  %1 = stablehlo.negate %0 : tensor<3x32xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<3x32xf32>
  %3 = stablehlo.log_plus_one %2 : tensor<3x32xf32>
  %4 = stablehlo.negate %3 : tensor<3x32xf32>
  %5 = stablehlo.compare  LT, %4, %cst_21 : (tensor<3x32xf32>, tensor<3x32xf32>) -> tensor<3x32xi1>
  %6 = stablehlo.subtract %4, %cst_20 : tensor<3x32xf32>
  %7 = stablehlo.sqrt %4 : tensor<3x32xf32>
  %8 = stablehlo.subtract %7, %cst_19 : tensor<3x32xf32>
  %9 = stablehlo.select %5, %6, %8 : tensor<3x32xi1>, tensor<3x32xf32>
  %10 = stablehlo.select %5, %cst_18, %cst_17 : tensor<3x32xi1>, tensor<3x32xf32>
  %11 = stablehlo.select %5, %cst_16, %cst_15 : tensor<3x32xi1>, tensor<3x32xf32>
  %12 = stablehlo.multiply %10, %9 : tensor<3x32xf32>
  %13 = stablehlo.add %11, %12 : tensor<3x32xf32>
  %14 = stablehlo.select %5, %cst_14, %cst_13 : tensor<3x32xi1>, tensor<3x32xf32>
  %15 = stablehlo.multiply %13, %9 : tensor<3x32xf32>
  %16 = stablehlo.add %14, %15 : tensor<3x32xf32>
  %17 = stablehlo.select %5, %cst_12, %cst_11 : tensor<3x32xi1>, tensor<3x32xf32>
  %18 = stablehlo.multiply %16, %9 : tensor<3x32xf32>
  %19 = stablehlo.add %17, %18 : tensor<3x32xf32>
  %20 = stablehlo.select %5, %cst_10, %cst_9 : tensor<3x32xi1>, tensor<3x32xf32>
  %21 = stablehlo.multiply %19, %9 : tensor<3x32xf32>
  %22 = stablehlo.add %20, %21 : tensor<3x32xf32>
  %23 = stablehlo.select %5, %cst_8, %cst_7 : tensor<3x32xi1>, tensor<3x32xf32>
  %24 = stablehlo.multiply %22, %9 : tensor<3x32xf32>
  %25 = stablehlo.add %23, %24 : tensor<3x32xf32>
  %26 = stablehlo.select %5, %cst_6, %cst_5 : tensor<3x32xi1>, tensor<3x32xf32>
  %27 = stablehlo.multiply %25, %9 : tensor<3x32xf32>
  %28 = stablehlo.add %26, %27 : tensor<3x32xf32>
  %29 = stablehlo.select %5, %cst_4, %cst_3 : tensor<3x32xi1>, tensor<3x32xf32>
  %30 = stablehlo.multiply %28, %9 : tensor<3x32xf32>
  %31 = stablehlo.add %29, %30 : tensor<3x32xf32>
  %32 = stablehlo.select %5, %cst_2, %cst_1 : tensor<3x32xi1>, tensor<3x32xf32>
  %33 = stablehlo.multiply %31, %9 : tensor<3x32xf32>
  %34 = stablehlo.add %32, %33 : tensor<3x32xf32>
  %35 = stablehlo.multiply %34, %0 : tensor<3x32xf32>
  %36 = stablehlo.abs %0 : tensor<3x32xf32>
  %37 = stablehlo.compare  EQ, %36, %cst_0 : (tensor<3x32xf32>, tensor<3x32xf32>) -> tensor<3x32xi1>
  %38 = stablehlo.multiply %0, %cst : tensor<3x32xf32>
  %39 = stablehlo.select %37, %38, %35 : tensor<3x32xi1>, tensor<3x32xf32>
  %40 = stablehlo.broadcast_in_dim %cst_22, dims = [] : (tensor<f32>) -> tensor<3x32xf32>
  %41 = stablehlo.multiply %40, %39 : tensor<3x32xf32>
  return %41 : tensor<3x32xf32>
}
func.func private @init._uniform(%arg0: tensor<2xui32>, %arg1: tensor<f32>, %arg2: tensor<f32>) -> tensor<3x32xf32> {
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %c = stablehlo.constant dense<1065353216> : tensor<ui32>
  %c_0 = stablehlo.constant dense<9> : tensor<ui32>
  %c_1 = stablehlo.constant dense<1> : tensor<ui64>
  %c_2 = stablehlo.constant dense<32> : tensor<ui64>
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<1x1xf32>
  %1 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f32>) -> tensor<1x1xf32>
  %2 = stablehlo.slice %arg0 [0:1] : (tensor<2xui32>) -> tensor<1xui32>
  %3 = stablehlo.reshape %2 : (tensor<1xui32>) -> tensor<ui32>
  %4 = stablehlo.slice %arg0 [1:2] : (tensor<2xui32>) -> tensor<1xui32>
  %5 = stablehlo.reshape %4 : (tensor<1xui32>) -> tensor<ui32>
  %6 = stablehlo.iota dim = 0 : tensor<3x32xui64>
  %7 = stablehlo.iota dim = 1 : tensor<3x32xui64>
  %8 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<ui64>) -> tensor<3x32xui64>
  %9 = stablehlo.multiply %8, %6 : tensor<3x32xui64>
  %10 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<ui64>) -> tensor<3x32xui64>
  %11 = stablehlo.multiply %10, %7 : tensor<3x32xui64>
  %12 = stablehlo.add %9, %11 : tensor<3x32xui64>
  %13 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<ui64>) -> tensor<3x32xui64>
  %14 = stablehlo.shift_right_logical %12, %13 : tensor<3x32xui64>
  %15 = stablehlo.convert %12 : (tensor<3x32xui64>) -> tensor<3x32xui32>
  %16 = stablehlo.convert %14 : (tensor<3x32xui64>) -> tensor<3x32xui32>
  %17:2 = call @init.threefry2x32_15(%3, %5, %16, %15) : (tensor<ui32>, tensor<ui32>, tensor<3x32xui32>, tensor<3x32xui32>) -> (tensor<3x32xui32>, tensor<3x32xui32>)
  %18 = stablehlo.xor %17#0, %17#1 : tensor<3x32xui32>
  %19 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %20 = stablehlo.shift_right_logical %18, %19 : tensor<3x32xui32>
  %21 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %22 = stablehlo.or %20, %21 : tensor<3x32xui32>
  %23 = stablehlo.bitcast_convert %22 : (tensor<3x32xui32>) -> tensor<3x32xf32>
  %24 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<3x32xf32>
  %25 = stablehlo.subtract %23, %24 : tensor<3x32xf32>
  %26 = stablehlo.subtract %1, %0 : tensor<1x1xf32>
  %27 = stablehlo.broadcast_in_dim %26, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<3x32xf32>
  %28 = stablehlo.multiply %25, %27 : tensor<3x32xf32>
  %29 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<3x32xf32>
  %30 = stablehlo.add %28, %29 : tensor<3x32xf32>
  %31 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<3x32xf32>
  %32 = stablehlo.maximum %31, %30 : tensor<3x32xf32>
  return %32 : tensor<3x32xf32>
}
func.func private @init.threefry2x32_15(%arg0: tensor<ui32>, %arg1: tensor<ui32>, %arg2: tensor<3x32xui32>, %arg3: tensor<3x32xui32>) -> (tensor<3x32xui32>, tensor<3x32xui32>) {
  %c = stablehlo.constant dense<1> : tensor<i32>
  %c_0 = stablehlo.constant dense<5> : tensor<i32>
  %c_1 = stablehlo.constant dense<0> : tensor<i32>
  %c_2 = stablehlo.constant dense<466688986> : tensor<ui32>
  %c_3 = stablehlo.constant dense<[13, 15, 26, 6]> : tensor<4xui32>
  %c_4 = stablehlo.constant dense<[17, 29, 16, 24]> : tensor<4xui32>
  %0 = stablehlo.xor %arg0, %arg1 : tensor<ui32>
  %1 = stablehlo.xor %0, %c_2 : tensor<ui32>
  %2 = stablehlo.broadcast_in_dim %arg0, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %3 = stablehlo.add %arg2, %2 : tensor<3x32xui32>
  %4 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %5 = stablehlo.add %arg3, %4 : tensor<3x32xui32>
  %6:9 = stablehlo.while(%iterArg = %c_1, %iterArg_5 = %c_1, %iterArg_6 = %3, %iterArg_7 = %5, %iterArg_8 = %arg1, %iterArg_9 = %1, %iterArg_10 = %arg0, %iterArg_11 = %c_3, %iterArg_12 = %c_4) : tensor<i32>, tensor<i32>, tensor<3x32xui32>, tensor<3x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  cond {
    %7 = stablehlo.compare  LT, %iterArg, %c_0,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %7 : tensor<i1>
  } do {
    %7:8 = func.call @init.closed_call_19(%iterArg_5, %iterArg_6, %iterArg_7, %iterArg_8, %iterArg_9, %iterArg_10, %iterArg_11, %iterArg_12) : (tensor<i32>, tensor<3x32xui32>, tensor<3x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) -> (tensor<i32>, tensor<3x32xui32>, tensor<3x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>)
    %8 = stablehlo.add %iterArg, %c : tensor<i32>
    stablehlo.return %8, %7#0, %7#1, %7#2, %7#3, %7#4, %7#5, %7#6, %7#7 : tensor<i32>, tensor<i32>, tensor<3x32xui32>, tensor<3x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  }
  return %6#2, %6#3 : tensor<3x32xui32>, tensor<3x32xui32>
}
func.func private @init.closed_call_19(%arg0: tensor<i32>, %arg1: tensor<3x32xui32>, %arg2: tensor<3x32xui32>, %arg3: tensor<ui32>, %arg4: tensor<ui32>, %arg5: tensor<ui32>, %arg6: tensor<4xui32>, %arg7: tensor<4xui32>) -> (tensor<i32>, tensor<3x32xui32>, tensor<3x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) {
  %c = stablehlo.constant dense<32> : tensor<ui32>
  %c_0 = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %1 = stablehlo.slice %arg6 [0:1] : (tensor<4xui32>) -> tensor<1xui32>
  %2 = stablehlo.reshape %1 : (tensor<1xui32>) -> tensor<ui32>
  %3 = stablehlo.add %arg1, %arg2 : tensor<3x32xui32>
  %4 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %5 = stablehlo.shift_left %arg2, %4 : tensor<3x32xui32>
  %6 = stablehlo.subtract %c, %2 : tensor<ui32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %8 = stablehlo.shift_right_logical %arg2, %7 : tensor<3x32xui32>
  %9 = stablehlo.or %5, %8 : tensor<3x32xui32>
  %10 = stablehlo.xor %3, %9 : tensor<3x32xui32>
  %11 = stablehlo.slice %arg6 [1:2] : (tensor<4xui32>) -> tensor<1xui32>
  %12 = stablehlo.reshape %11 : (tensor<1xui32>) -> tensor<ui32>
  %13 = stablehlo.add %3, %10 : tensor<3x32xui32>
  %14 = stablehlo.broadcast_in_dim %12, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %15 = stablehlo.shift_left %10, %14 : tensor<3x32xui32>
  %16 = stablehlo.subtract %c, %12 : tensor<ui32>
  %17 = stablehlo.broadcast_in_dim %16, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %18 = stablehlo.shift_right_logical %10, %17 : tensor<3x32xui32>
  %19 = stablehlo.or %15, %18 : tensor<3x32xui32>
  %20 = stablehlo.xor %13, %19 : tensor<3x32xui32>
  %21 = stablehlo.slice %arg6 [2:3] : (tensor<4xui32>) -> tensor<1xui32>
  %22 = stablehlo.reshape %21 : (tensor<1xui32>) -> tensor<ui32>
  %23 = stablehlo.add %13, %20 : tensor<3x32xui32>
  %24 = stablehlo.broadcast_in_dim %22, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %25 = stablehlo.shift_left %20, %24 : tensor<3x32xui32>
  %26 = stablehlo.subtract %c, %22 : tensor<ui32>
  %27 = stablehlo.broadcast_in_dim %26, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %28 = stablehlo.shift_right_logical %20, %27 : tensor<3x32xui32>
  %29 = stablehlo.or %25, %28 : tensor<3x32xui32>
  %30 = stablehlo.xor %23, %29 : tensor<3x32xui32>
  %31 = stablehlo.slice %arg6 [3:4] : (tensor<4xui32>) -> tensor<1xui32>
  %32 = stablehlo.reshape %31 : (tensor<1xui32>) -> tensor<ui32>
  %33 = stablehlo.add %23, %30 : tensor<3x32xui32>
  %34 = stablehlo.broadcast_in_dim %32, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %35 = stablehlo.shift_left %30, %34 : tensor<3x32xui32>
  %36 = stablehlo.subtract %c, %32 : tensor<ui32>
  %37 = stablehlo.broadcast_in_dim %36, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %38 = stablehlo.shift_right_logical %30, %37 : tensor<3x32xui32>
  %39 = stablehlo.or %35, %38 : tensor<3x32xui32>
  %40 = stablehlo.xor %33, %39 : tensor<3x32xui32>
  %41 = stablehlo.broadcast_in_dim %arg3, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %42 = stablehlo.add %33, %41 : tensor<3x32xui32>
  %43 = stablehlo.broadcast_in_dim %arg4, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %44 = stablehlo.add %40, %43 : tensor<3x32xui32>
  %45 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %46 = stablehlo.convert %45 : (tensor<i32>) -> tensor<ui32>
  %47 = stablehlo.broadcast_in_dim %46, dims = [] : (tensor<ui32>) -> tensor<3x32xui32>
  %48 = stablehlo.add %44, %47 : tensor<3x32xui32>
  return %0, %42, %48, %arg4, %arg5, %arg3, %arg7, %arg6 : tensor<i32>, tensor<3x32xui32>, tensor<3x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
}
func.func private @init._normal_31(%arg0: tensor<2xui32>) -> tensor<33x32xf32> {
  %0 = call @init._normal_real_32(%arg0) : (tensor<2xui32>) -> tensor<33x32xf32>
  return %0 : tensor<33x32xf32>
}
func.func private @init._normal_real_32(%arg0: tensor<2xui32>) -> tensor<33x32xf32> {
  %cst = stablehlo.constant dense<0x7F800000> : tensor<33x32xf32>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<33x32xf32>
  %cst_1 = stablehlo.constant dense<2.83297682> : tensor<33x32xf32>
  %cst_2 = stablehlo.constant dense<1.50140941> : tensor<33x32xf32>
  %cst_3 = stablehlo.constant dense<1.00167406> : tensor<33x32xf32>
  %cst_4 = stablehlo.constant dense<0.246640727> : tensor<33x32xf32>
  %cst_5 = stablehlo.constant dense<0.00943887047> : tensor<33x32xf32>
  %cst_6 = stablehlo.constant dense<-0.00417768164> : tensor<33x32xf32>
  %cst_7 = stablehlo.constant dense<-0.0076224613> : tensor<33x32xf32>
  %cst_8 = stablehlo.constant dense<-0.00125372503> : tensor<33x32xf32>
  %cst_9 = stablehlo.constant dense<0.00573950773> : tensor<33x32xf32>
  %cst_10 = stablehlo.constant dense<2.1858087E-4> : tensor<33x32xf32>
  %cst_11 = stablehlo.constant dense<-0.00367342844> : tensor<33x32xf32>
  %cst_12 = stablehlo.constant dense<-4.39150654E-6> : tensor<33x32xf32>
  %cst_13 = stablehlo.constant dense<0.00134934322> : tensor<33x32xf32>
  %cst_14 = stablehlo.constant dense<-3.5233877E-6> : tensor<33x32xf32>
  %cst_15 = stablehlo.constant dense<1.00950558E-4> : tensor<33x32xf32>
  %cst_16 = stablehlo.constant dense<3.43273939E-7> : tensor<33x32xf32>
  %cst_17 = stablehlo.constant dense<-2.00214257E-4> : tensor<33x32xf32>
  %cst_18 = stablehlo.constant dense<2.81022636E-8> : tensor<33x32xf32>
  %cst_19 = stablehlo.constant dense<3.000000e+00> : tensor<33x32xf32>
  %cst_20 = stablehlo.constant dense<2.500000e+00> : tensor<33x32xf32>
  %cst_21 = stablehlo.constant dense<5.000000e+00> : tensor<33x32xf32>
  %cst_22 = stablehlo.constant dense<1.41421354> : tensor<f32>
  %cst_23 = stablehlo.constant dense<-0.99999994> : tensor<f32>
  %cst_24 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %0 = call @init._uniform_33(%arg0, %cst_23, %cst_24) : (tensor<2xui32>, tensor<f32>, tensor<f32>) -> tensor<33x32xf32>
  %1 = stablehlo.negate %0 : tensor<33x32xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<33x32xf32>
  %3 = stablehlo.log_plus_one %2 : tensor<33x32xf32>
  %4 = stablehlo.negate %3 : tensor<33x32xf32>
  %5 = stablehlo.compare  LT, %4, %cst_21 : (tensor<33x32xf32>, tensor<33x32xf32>) -> tensor<33x32xi1>
  %6 = stablehlo.subtract %4, %cst_20 : tensor<33x32xf32>
  %7 = stablehlo.sqrt %4 : tensor<33x32xf32>
  %8 = stablehlo.subtract %7, %cst_19 : tensor<33x32xf32>
  %9 = stablehlo.select %5, %6, %8 : tensor<33x32xi1>, tensor<33x32xf32>
  %10 = stablehlo.select %5, %cst_18, %cst_17 : tensor<33x32xi1>, tensor<33x32xf32>
  %11 = stablehlo.select %5, %cst_16, %cst_15 : tensor<33x32xi1>, tensor<33x32xf32>
  %12 = stablehlo.multiply %10, %9 : tensor<33x32xf32>
  %13 = stablehlo.add %11, %12 : tensor<33x32xf32>
  %14 = stablehlo.select %5, %cst_14, %cst_13 : tensor<33x32xi1>, tensor<33x32xf32>
  %15 = stablehlo.multiply %13, %9 : tensor<33x32xf32>
  %16 = stablehlo.add %14, %15 : tensor<33x32xf32>
  %17 = stablehlo.select %5, %cst_12, %cst_11 : tensor<33x32xi1>, tensor<33x32xf32>
  %18 = stablehlo.multiply %16, %9 : tensor<33x32xf32>
  %19 = stablehlo.add %17, %18 : tensor<33x32xf32>
  %20 = stablehlo.select %5, %cst_10, %cst_9 : tensor<33x32xi1>, tensor<33x32xf32>
  %21 = stablehlo.multiply %19, %9 : tensor<33x32xf32>
  %22 = stablehlo.add %20, %21 : tensor<33x32xf32>
  %23 = stablehlo.select %5, %cst_8, %cst_7 : tensor<33x32xi1>, tensor<33x32xf32>
  %24 = stablehlo.multiply %22, %9 : tensor<33x32xf32>
  %25 = stablehlo.add %23, %24 : tensor<33x32xf32>
  %26 = stablehlo.select %5, %cst_6, %cst_5 : tensor<33x32xi1>, tensor<33x32xf32>
  %27 = stablehlo.multiply %25, %9 : tensor<33x32xf32>
  %28 = stablehlo.add %26, %27 : tensor<33x32xf32>
  %29 = stablehlo.select %5, %cst_4, %cst_3 : tensor<33x32xi1>, tensor<33x32xf32>
  %30 = stablehlo.multiply %28, %9 : tensor<33x32xf32>
  %31 = stablehlo.add %29, %30 : tensor<33x32xf32>
  %32 = stablehlo.select %5, %cst_2, %cst_1 : tensor<33x32xi1>, tensor<33x32xf32>
  %33 = stablehlo.multiply %31, %9 : tensor<33x32xf32>
  %34 = stablehlo.add %32, %33 : tensor<33x32xf32>
  %35 = stablehlo.multiply %34, %0 : tensor<33x32xf32>
  %36 = stablehlo.abs %0 : tensor<33x32xf32>
  %37 = stablehlo.compare  EQ, %36, %cst_0 : (tensor<33x32xf32>, tensor<33x32xf32>) -> tensor<33x32xi1>
  %38 = stablehlo.multiply %0, %cst : tensor<33x32xf32>
  %39 = stablehlo.select %37, %38, %35 : tensor<33x32xi1>, tensor<33x32xf32>
  %40 = stablehlo.broadcast_in_dim %cst_22, dims = [] : (tensor<f32>) -> tensor<33x32xf32>
  %41 = stablehlo.multiply %40, %39 : tensor<33x32xf32>
  return %41 : tensor<33x32xf32>
}
func.func private @init._uniform_33(%arg0: tensor<2xui32>, %arg1: tensor<f32>, %arg2: tensor<f32>) -> tensor<33x32xf32> {
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %c = stablehlo.constant dense<1065353216> : tensor<ui32>
  %c_0 = stablehlo.constant dense<9> : tensor<ui32>
  %c_1 = stablehlo.constant dense<1> : tensor<ui64>
  %c_2 = stablehlo.constant dense<32> : tensor<ui64>
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<1x1xf32>
  %1 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f32>) -> tensor<1x1xf32>
  %2 = stablehlo.slice %arg0 [0:1] : (tensor<2xui32>) -> tensor<1xui32>
  %3 = stablehlo.reshape %2 : (tensor<1xui32>) -> tensor<ui32>
  %4 = stablehlo.slice %arg0 [1:2] : (tensor<2xui32>) -> tensor<1xui32>
  %5 = stablehlo.reshape %4 : (tensor<1xui32>) -> tensor<ui32>
  %6 = stablehlo.iota dim = 0 : tensor<33x32xui64>
  %7 = stablehlo.iota dim = 1 : tensor<33x32xui64>
  %8 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<ui64>) -> tensor<33x32xui64>
  %9 = stablehlo.multiply %8, %6 : tensor<33x32xui64>
  %10 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<ui64>) -> tensor<33x32xui64>
  %11 = stablehlo.multiply %10, %7 : tensor<33x32xui64>
  %12 = stablehlo.add %9, %11 : tensor<33x32xui64>
  %13 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<ui64>) -> tensor<33x32xui64>
  %14 = stablehlo.shift_right_logical %12, %13 : tensor<33x32xui64>
  %15 = stablehlo.convert %12 : (tensor<33x32xui64>) -> tensor<33x32xui32>
  %16 = stablehlo.convert %14 : (tensor<33x32xui64>) -> tensor<33x32xui32>
  %17:2 = call @init.threefry2x32_36(%3, %5, %16, %15) : (tensor<ui32>, tensor<ui32>, tensor<33x32xui32>, tensor<33x32xui32>) -> (tensor<33x32xui32>, tensor<33x32xui32>)
  %18 = stablehlo.xor %17#0, %17#1 : tensor<33x32xui32>
  %19 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %20 = stablehlo.shift_right_logical %18, %19 : tensor<33x32xui32>
  %21 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %22 = stablehlo.or %20, %21 : tensor<33x32xui32>
  %23 = stablehlo.bitcast_convert %22 : (tensor<33x32xui32>) -> tensor<33x32xf32>
  %24 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<33x32xf32>
  %25 = stablehlo.subtract %23, %24 : tensor<33x32xf32>
  %26 = stablehlo.subtract %1, %0 : tensor<1x1xf32>
  %27 = stablehlo.broadcast_in_dim %26, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<33x32xf32>
  %28 = stablehlo.multiply %25, %27 : tensor<33x32xf32>
  %29 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<33x32xf32>
  %30 = stablehlo.add %28, %29 : tensor<33x32xf32>
  %31 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<33x32xf32>
  %32 = stablehlo.maximum %31, %30 : tensor<33x32xf32>
  return %32 : tensor<33x32xf32>
}
func.func private @init.threefry2x32_36(%arg0: tensor<ui32>, %arg1: tensor<ui32>, %arg2: tensor<33x32xui32>, %arg3: tensor<33x32xui32>) -> (tensor<33x32xui32>, tensor<33x32xui32>) {
  %c = stablehlo.constant dense<1> : tensor<i32>
  %c_0 = stablehlo.constant dense<5> : tensor<i32>
  %c_1 = stablehlo.constant dense<0> : tensor<i32>
  %c_2 = stablehlo.constant dense<466688986> : tensor<ui32>
  %c_3 = stablehlo.constant dense<[13, 15, 26, 6]> : tensor<4xui32>
  %c_4 = stablehlo.constant dense<[17, 29, 16, 24]> : tensor<4xui32>
  %0 = stablehlo.xor %arg0, %arg1 : tensor<ui32>
  %1 = stablehlo.xor %0, %c_2 : tensor<ui32>
  %2 = stablehlo.broadcast_in_dim %arg0, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %3 = stablehlo.add %arg2, %2 : tensor<33x32xui32>
  %4 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %5 = stablehlo.add %arg3, %4 : tensor<33x32xui32>
  %6:9 = stablehlo.while(%iterArg = %c_1, %iterArg_5 = %c_1, %iterArg_6 = %3, %iterArg_7 = %5, %iterArg_8 = %arg1, %iterArg_9 = %1, %iterArg_10 = %arg0, %iterArg_11 = %c_3, %iterArg_12 = %c_4) : tensor<i32>, tensor<i32>, tensor<33x32xui32>, tensor<33x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  cond {
    %7 = stablehlo.compare  LT, %iterArg, %c_0,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %7 : tensor<i1>
  } do {
    %7:8 = func.call @init.closed_call_40(%iterArg_5, %iterArg_6, %iterArg_7, %iterArg_8, %iterArg_9, %iterArg_10, %iterArg_11, %iterArg_12) : (tensor<i32>, tensor<33x32xui32>, tensor<33x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) -> (tensor<i32>, tensor<33x32xui32>, tensor<33x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>)
    %8 = stablehlo.add %iterArg, %c : tensor<i32>
    stablehlo.return %8, %7#0, %7#1, %7#2, %7#3, %7#4, %7#5, %7#6, %7#7 : tensor<i32>, tensor<i32>, tensor<33x32xui32>, tensor<33x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  }
  return %6#2, %6#3 : tensor<33x32xui32>, tensor<33x32xui32>
}
func.func private @init.closed_call_40(%arg0: tensor<i32>, %arg1: tensor<33x32xui32>, %arg2: tensor<33x32xui32>, %arg3: tensor<ui32>, %arg4: tensor<ui32>, %arg5: tensor<ui32>, %arg6: tensor<4xui32>, %arg7: tensor<4xui32>) -> (tensor<i32>, tensor<33x32xui32>, tensor<33x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) {
  %c = stablehlo.constant dense<32> : tensor<ui32>
  %c_0 = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %1 = stablehlo.slice %arg6 [0:1] : (tensor<4xui32>) -> tensor<1xui32>
  %2 = stablehlo.reshape %1 : (tensor<1xui32>) -> tensor<ui32>
  %3 = stablehlo.add %arg1, %arg2 : tensor<33x32xui32>
  %4 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %5 = stablehlo.shift_left %arg2, %4 : tensor<33x32xui32>
  %6 = stablehlo.subtract %c, %2 : tensor<ui32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %8 = stablehlo.shift_right_logical %arg2, %7 : tensor<33x32xui32>
  %9 = stablehlo.or %5, %8 : tensor<33x32xui32>
  %10 = stablehlo.xor %3, %9 : tensor<33x32xui32>
  %11 = stablehlo.slice %arg6 [1:2] : (tensor<4xui32>) -> tensor<1xui32>
  %12 = stablehlo.reshape %11 : (tensor<1xui32>) -> tensor<ui32>
  %13 = stablehlo.add %3, %10 : tensor<33x32xui32>
  %14 = stablehlo.broadcast_in_dim %12, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %15 = stablehlo.shift_left %10, %14 : tensor<33x32xui32>
  %16 = stablehlo.subtract %c, %12 : tensor<ui32>
  %17 = stablehlo.broadcast_in_dim %16, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %18 = stablehlo.shift_right_logical %10, %17 : tensor<33x32xui32>
  %19 = stablehlo.or %15, %18 : tensor<33x32xui32>
  %20 = stablehlo.xor %13, %19 : tensor<33x32xui32>
  %21 = stablehlo.slice %arg6 [2:3] : (tensor<4xui32>) -> tensor<1xui32>
  %22 = stablehlo.reshape %21 : (tensor<1xui32>) -> tensor<ui32>
  %23 = stablehlo.add %13, %20 : tensor<33x32xui32>
  %24 = stablehlo.broadcast_in_dim %22, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %25 = stablehlo.shift_left %20, %24 : tensor<33x32xui32>
  %26 = stablehlo.subtract %c, %22 : tensor<ui32>
  %27 = stablehlo.broadcast_in_dim %26, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %28 = stablehlo.shift_right_logical %20, %27 : tensor<33x32xui32>
  %29 = stablehlo.or %25, %28 : tensor<33x32xui32>
  %30 = stablehlo.xor %23, %29 : tensor<33x32xui32>
  %31 = stablehlo.slice %arg6 [3:4] : (tensor<4xui32>) -> tensor<1xui32>
  %32 = stablehlo.reshape %31 : (tensor<1xui32>) -> tensor<ui32>
  %33 = stablehlo.add %23, %30 : tensor<33x32xui32>
  %34 = stablehlo.broadcast_in_dim %32, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %35 = stablehlo.shift_left %30, %34 : tensor<33x32xui32>
  %36 = stablehlo.subtract %c, %32 : tensor<ui32>
  %37 = stablehlo.broadcast_in_dim %36, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %38 = stablehlo.shift_right_logical %30, %37 : tensor<33x32xui32>
  %39 = stablehlo.or %35, %38 : tensor<33x32xui32>
  %40 = stablehlo.xor %33, %39 : tensor<33x32xui32>
  %41 = stablehlo.broadcast_in_dim %arg3, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %42 = stablehlo.add %33, %41 : tensor<33x32xui32>
  %43 = stablehlo.broadcast_in_dim %arg4, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %44 = stablehlo.add %40, %43 : tensor<33x32xui32>
  %45 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %46 = stablehlo.convert %45 : (tensor<i32>) -> tensor<ui32>
  %47 = stablehlo.broadcast_in_dim %46, dims = [] : (tensor<ui32>) -> tensor<33x32xui32>
  %48 = stablehlo.add %44, %47 : tensor<33x32xui32>
  return %0, %42, %48, %arg4, %arg5, %arg3, %arg7, %arg6 : tensor<i32>, tensor<33x32xui32>, tensor<33x32xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
}
func.func private @init._normal_56(%arg0: tensor<2xui32>) -> tensor<33x2xf32> {
  %0 = call @init._normal_real_57(%arg0) : (tensor<2xui32>) -> tensor<33x2xf32>
  return %0 : tensor<33x2xf32>
}
func.func private @init._normal_real_57(%arg0: tensor<2xui32>) -> tensor<33x2xf32> {
  %cst = stablehlo.constant dense<0x7F800000> : tensor<33x2xf32>
  %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<33x2xf32>
  %cst_1 = stablehlo.constant dense<2.83297682> : tensor<33x2xf32>
  %cst_2 = stablehlo.constant dense<1.50140941> : tensor<33x2xf32>
  %cst_3 = stablehlo.constant dense<1.00167406> : tensor<33x2xf32>
  %cst_4 = stablehlo.constant dense<0.246640727> : tensor<33x2xf32>
  %cst_5 = stablehlo.constant dense<0.00943887047> : tensor<33x2xf32>
  %cst_6 = stablehlo.constant dense<-0.00417768164> : tensor<33x2xf32>
  %cst_7 = stablehlo.constant dense<-0.0076224613> : tensor<33x2xf32>
  %cst_8 = stablehlo.constant dense<-0.00125372503> : tensor<33x2xf32>
  %cst_9 = stablehlo.constant dense<0.00573950773> : tensor<33x2xf32>
  %cst_10 = stablehlo.constant dense<2.1858087E-4> : tensor<33x2xf32>
  %cst_11 = stablehlo.constant dense<-0.00367342844> : tensor<33x2xf32>
  %cst_12 = stablehlo.constant dense<-4.39150654E-6> : tensor<33x2xf32>
  %cst_13 = stablehlo.constant dense<0.00134934322> : tensor<33x2xf32>
  %cst_14 = stablehlo.constant dense<-3.5233877E-6> : tensor<33x2xf32>
  %cst_15 = stablehlo.constant dense<1.00950558E-4> : tensor<33x2xf32>
  %cst_16 = stablehlo.constant dense<3.43273939E-7> : tensor<33x2xf32>
  %cst_17 = stablehlo.constant dense<-2.00214257E-4> : tensor<33x2xf32>
  %cst_18 = stablehlo.constant dense<2.81022636E-8> : tensor<33x2xf32>
  %cst_19 = stablehlo.constant dense<3.000000e+00> : tensor<33x2xf32>
  %cst_20 = stablehlo.constant dense<2.500000e+00> : tensor<33x2xf32>
  %cst_21 = stablehlo.constant dense<5.000000e+00> : tensor<33x2xf32>
  %cst_22 = stablehlo.constant dense<1.41421354> : tensor<f32>
  %cst_23 = stablehlo.constant dense<-0.99999994> : tensor<f32>
  %cst_24 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %0 = call @init._uniform_58(%arg0, %cst_23, %cst_24) : (tensor<2xui32>, tensor<f32>, tensor<f32>) -> tensor<33x2xf32>
  %1 = stablehlo.negate %0 : tensor<33x2xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<33x2xf32>
  %3 = stablehlo.log_plus_one %2 : tensor<33x2xf32>
  %4 = stablehlo.negate %3 : tensor<33x2xf32>
  %5 = stablehlo.compare  LT, %4, %cst_21 : (tensor<33x2xf32>, tensor<33x2xf32>) -> tensor<33x2xi1>
  %6 = stablehlo.subtract %4, %cst_20 : tensor<33x2xf32>
  %7 = stablehlo.sqrt %4 : tensor<33x2xf32>
  %8 = stablehlo.subtract %7, %cst_19 : tensor<33x2xf32>
  %9 = stablehlo.select %5, %6, %8 : tensor<33x2xi1>, tensor<33x2xf32>
  %10 = stablehlo.select %5, %cst_18, %cst_17 : tensor<33x2xi1>, tensor<33x2xf32>
  %11 = stablehlo.select %5, %cst_16, %cst_15 : tensor<33x2xi1>, tensor<33x2xf32>
  %12 = stablehlo.multiply %10, %9 : tensor<33x2xf32>
  %13 = stablehlo.add %11, %12 : tensor<33x2xf32>
  %14 = stablehlo.select %5, %cst_14, %cst_13 : tensor<33x2xi1>, tensor<33x2xf32>
  %15 = stablehlo.multiply %13, %9 : tensor<33x2xf32>
  %16 = stablehlo.add %14, %15 : tensor<33x2xf32>
  %17 = stablehlo.select %5, %cst_12, %cst_11 : tensor<33x2xi1>, tensor<33x2xf32>
  %18 = stablehlo.multiply %16, %9 : tensor<33x2xf32>
  %19 = stablehlo.add %17, %18 : tensor<33x2xf32>
  %20 = stablehlo.select %5, %cst_10, %cst_9 : tensor<33x2xi1>, tensor<33x2xf32>
  %21 = stablehlo.multiply %19, %9 : tensor<33x2xf32>
  %22 = stablehlo.add %20, %21 : tensor<33x2xf32>
  %23 = stablehlo.select %5, %cst_8, %cst_7 : tensor<33x2xi1>, tensor<33x2xf32>
  %24 = stablehlo.multiply %22, %9 : tensor<33x2xf32>
  %25 = stablehlo.add %23, %24 : tensor<33x2xf32>
  %26 = stablehlo.select %5, %cst_6, %cst_5 : tensor<33x2xi1>, tensor<33x2xf32>
  %27 = stablehlo.multiply %25, %9 : tensor<33x2xf32>
  %28 = stablehlo.add %26, %27 : tensor<33x2xf32>
  %29 = stablehlo.select %5, %cst_4, %cst_3 : tensor<33x2xi1>, tensor<33x2xf32>
  %30 = stablehlo.multiply %28, %9 : tensor<33x2xf32>
  %31 = stablehlo.add %29, %30 : tensor<33x2xf32>
  %32 = stablehlo.select %5, %cst_2, %cst_1 : tensor<33x2xi1>, tensor<33x2xf32>
  %33 = stablehlo.multiply %31, %9 : tensor<33x2xf32>
  %34 = stablehlo.add %32, %33 : tensor<33x2xf32>
  %35 = stablehlo.multiply %34, %0 : tensor<33x2xf32>
  %36 = stablehlo.abs %0 : tensor<33x2xf32>
  %37 = stablehlo.compare  EQ, %36, %cst_0 : (tensor<33x2xf32>, tensor<33x2xf32>) -> tensor<33x2xi1>
  %38 = stablehlo.multiply %0, %cst : tensor<33x2xf32>
  %39 = stablehlo.select %37, %38, %35 : tensor<33x2xi1>, tensor<33x2xf32>
  %40 = stablehlo.broadcast_in_dim %cst_22, dims = [] : (tensor<f32>) -> tensor<33x2xf32>
  %41 = stablehlo.multiply %40, %39 : tensor<33x2xf32>
  return %41 : tensor<33x2xf32>
}
func.func private @init._uniform_58(%arg0: tensor<2xui32>, %arg1: tensor<f32>, %arg2: tensor<f32>) -> tensor<33x2xf32> {
  %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %c = stablehlo.constant dense<1065353216> : tensor<ui32>
  %c_0 = stablehlo.constant dense<9> : tensor<ui32>
  %c_1 = stablehlo.constant dense<32> : tensor<ui64>
  %c_2 = stablehlo.constant dense<1> : tensor<ui64>
  %c_3 = stablehlo.constant dense<2> : tensor<ui64>
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<1x1xf32>
  %1 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f32>) -> tensor<1x1xf32>
  %2 = stablehlo.slice %arg0 [0:1] : (tensor<2xui32>) -> tensor<1xui32>
  %3 = stablehlo.reshape %2 : (tensor<1xui32>) -> tensor<ui32>
  %4 = stablehlo.slice %arg0 [1:2] : (tensor<2xui32>) -> tensor<1xui32>
  %5 = stablehlo.reshape %4 : (tensor<1xui32>) -> tensor<ui32>
  %6 = stablehlo.iota dim = 0 : tensor<33x2xui64>
  %7 = stablehlo.iota dim = 1 : tensor<33x2xui64>
  %8 = stablehlo.broadcast_in_dim %c_3, dims = [] : (tensor<ui64>) -> tensor<33x2xui64>
  %9 = stablehlo.multiply %8, %6 : tensor<33x2xui64>
  %10 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<ui64>) -> tensor<33x2xui64>
  %11 = stablehlo.multiply %10, %7 : tensor<33x2xui64>
  %12 = stablehlo.add %9, %11 : tensor<33x2xui64>
  %13 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<ui64>) -> tensor<33x2xui64>
  %14 = stablehlo.shift_right_logical %12, %13 : tensor<33x2xui64>
  %15 = stablehlo.convert %12 : (tensor<33x2xui64>) -> tensor<33x2xui32>
  %16 = stablehlo.convert %14 : (tensor<33x2xui64>) -> tensor<33x2xui32>
  %17:2 = call @init.threefry2x32_61(%3, %5, %16, %15) : (tensor<ui32>, tensor<ui32>, tensor<33x2xui32>, tensor<33x2xui32>) -> (tensor<33x2xui32>, tensor<33x2xui32>)
  %18 = stablehlo.xor %17#0, %17#1 : tensor<33x2xui32>
  %19 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %20 = stablehlo.shift_right_logical %18, %19 : tensor<33x2xui32>
  %21 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %22 = stablehlo.or %20, %21 : tensor<33x2xui32>
  %23 = stablehlo.bitcast_convert %22 : (tensor<33x2xui32>) -> tensor<33x2xf32>
  %24 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<33x2xf32>
  %25 = stablehlo.subtract %23, %24 : tensor<33x2xf32>
  %26 = stablehlo.subtract %1, %0 : tensor<1x1xf32>
  %27 = stablehlo.broadcast_in_dim %26, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<33x2xf32>
  %28 = stablehlo.multiply %25, %27 : tensor<33x2xf32>
  %29 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<33x2xf32>
  %30 = stablehlo.add %28, %29 : tensor<33x2xf32>
  %31 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x1xf32>) -> tensor<33x2xf32>
  %32 = stablehlo.maximum %31, %30 : tensor<33x2xf32>
  return %32 : tensor<33x2xf32>
}
func.func private @init.threefry2x32_61(%arg0: tensor<ui32>, %arg1: tensor<ui32>, %arg2: tensor<33x2xui32>, %arg3: tensor<33x2xui32>) -> (tensor<33x2xui32>, tensor<33x2xui32>) {
  %c = stablehlo.constant dense<1> : tensor<i32>
  %c_0 = stablehlo.constant dense<5> : tensor<i32>
  %c_1 = stablehlo.constant dense<0> : tensor<i32>
  %c_2 = stablehlo.constant dense<466688986> : tensor<ui32>
  %c_3 = stablehlo.constant dense<[13, 15, 26, 6]> : tensor<4xui32>
  %c_4 = stablehlo.constant dense<[17, 29, 16, 24]> : tensor<4xui32>
  %0 = stablehlo.xor %arg0, %arg1 : tensor<ui32>
  %1 = stablehlo.xor %0, %c_2 : tensor<ui32>
  %2 = stablehlo.broadcast_in_dim %arg0, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %3 = stablehlo.add %arg2, %2 : tensor<33x2xui32>
  %4 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %5 = stablehlo.add %arg3, %4 : tensor<33x2xui32>
  %6:9 = stablehlo.while(%iterArg = %c_1, %iterArg_5 = %c_1, %iterArg_6 = %3, %iterArg_7 = %5, %iterArg_8 = %arg1, %iterArg_9 = %1, %iterArg_10 = %arg0, %iterArg_11 = %c_3, %iterArg_12 = %c_4) : tensor<i32>, tensor<i32>, tensor<33x2xui32>, tensor<33x2xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  cond {
    %7 = stablehlo.compare  LT, %iterArg, %c_0,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %7 : tensor<i1>
  } do {
    %7:8 = func.call @init.closed_call_65(%iterArg_5, %iterArg_6, %iterArg_7, %iterArg_8, %iterArg_9, %iterArg_10, %iterArg_11, %iterArg_12) : (tensor<i32>, tensor<33x2xui32>, tensor<33x2xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) -> (tensor<i32>, tensor<33x2xui32>, tensor<33x2xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>)
    %8 = stablehlo.add %iterArg, %c : tensor<i32>
    stablehlo.return %8, %7#0, %7#1, %7#2, %7#3, %7#4, %7#5, %7#6, %7#7 : tensor<i32>, tensor<i32>, tensor<33x2xui32>, tensor<33x2xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
  }
  return %6#2, %6#3 : tensor<33x2xui32>, tensor<33x2xui32>
}
func.func private @init.closed_call_65(%arg0: tensor<i32>, %arg1: tensor<33x2xui32>, %arg2: tensor<33x2xui32>, %arg3: tensor<ui32>, %arg4: tensor<ui32>, %arg5: tensor<ui32>, %arg6: tensor<4xui32>, %arg7: tensor<4xui32>) -> (tensor<i32>, tensor<33x2xui32>, tensor<33x2xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>) {
  %c = stablehlo.constant dense<32> : tensor<ui32>
  %c_0 = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %1 = stablehlo.slice %arg6 [0:1] : (tensor<4xui32>) -> tensor<1xui32>
  %2 = stablehlo.reshape %1 : (tensor<1xui32>) -> tensor<ui32>
  %3 = stablehlo.add %arg1, %arg2 : tensor<33x2xui32>
  %4 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %5 = stablehlo.shift_left %arg2, %4 : tensor<33x2xui32>
  %6 = stablehlo.subtract %c, %2 : tensor<ui32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %8 = stablehlo.shift_right_logical %arg2, %7 : tensor<33x2xui32>
  %9 = stablehlo.or %5, %8 : tensor<33x2xui32>
  %10 = stablehlo.xor %3, %9 : tensor<33x2xui32>
  %11 = stablehlo.slice %arg6 [1:2] : (tensor<4xui32>) -> tensor<1xui32>
  %12 = stablehlo.reshape %11 : (tensor<1xui32>) -> tensor<ui32>
  %13 = stablehlo.add %3, %10 : tensor<33x2xui32>
  %14 = stablehlo.broadcast_in_dim %12, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %15 = stablehlo.shift_left %10, %14 : tensor<33x2xui32>
  %16 = stablehlo.subtract %c, %12 : tensor<ui32>
  %17 = stablehlo.broadcast_in_dim %16, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %18 = stablehlo.shift_right_logical %10, %17 : tensor<33x2xui32>
  %19 = stablehlo.or %15, %18 : tensor<33x2xui32>
  %20 = stablehlo.xor %13, %19 : tensor<33x2xui32>
  %21 = stablehlo.slice %arg6 [2:3] : (tensor<4xui32>) -> tensor<1xui32>
  %22 = stablehlo.reshape %21 : (tensor<1xui32>) -> tensor<ui32>
  %23 = stablehlo.add %13, %20 : tensor<33x2xui32>
  %24 = stablehlo.broadcast_in_dim %22, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %25 = stablehlo.shift_left %20, %24 : tensor<33x2xui32>
  %26 = stablehlo.subtract %c, %22 : tensor<ui32>
  %27 = stablehlo.broadcast_in_dim %26, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %28 = stablehlo.shift_right_logical %20, %27 : tensor<33x2xui32>
  %29 = stablehlo.or %25, %28 : tensor<33x2xui32>
  %30 = stablehlo.xor %23, %29 : tensor<33x2xui32>
  %31 = stablehlo.slice %arg6 [3:4] : (tensor<4xui32>) -> tensor<1xui32>
  %32 = stablehlo.reshape %31 : (tensor<1xui32>) -> tensor<ui32>
  %33 = stablehlo.add %23, %30 : tensor<33x2xui32>
  %34 = stablehlo.broadcast_in_dim %32, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %35 = stablehlo.shift_left %30, %34 : tensor<33x2xui32>
  %36 = stablehlo.subtract %c, %32 : tensor<ui32>
  %37 = stablehlo.broadcast_in_dim %36, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %38 = stablehlo.shift_right_logical %30, %37 : tensor<33x2xui32>
  %39 = stablehlo.or %35, %38 : tensor<33x2xui32>
  %40 = stablehlo.xor %33, %39 : tensor<33x2xui32>
  %41 = stablehlo.broadcast_in_dim %arg3, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %42 = stablehlo.add %33, %41 : tensor<33x2xui32>
  %43 = stablehlo.broadcast_in_dim %arg4, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %44 = stablehlo.add %40, %43 : tensor<33x2xui32>
  %45 = stablehlo.add %arg0, %c_0 : tensor<i32>
  %46 = stablehlo.convert %45 : (tensor<i32>) -> tensor<ui32>
  %47 = stablehlo.broadcast_in_dim %46, dims = [] : (tensor<ui32>) -> tensor<33x2xui32>
  %48 = stablehlo.add %44, %47 : tensor<33x2xui32>
  return %0, %42, %48, %arg4, %arg5, %arg3, %arg7, %arg6 : tensor<i32>, tensor<33x2xui32>, tensor<33x2xui32>, tensor<ui32>, tensor<ui32>, tensor<ui32>, tensor<4xui32>, tensor<4xui32>
}
func.func public @step(%arg0: tensor<?x2xf32>, %arg1: tensor<?xi32>, %arg2: tensor<i32>, %arg3: tensor<3x32xf32>, %arg4: tensor<33x32xf32>, %arg5: tensor<33x2xf32>) -> (tensor<i32> {jax.result_info = "result[0]"}, tensor<3x32xf32> {jax.result_info = "result[1]"}, tensor<33x32xf32> {jax.result_info = "result[2]"}, tensor<33x2xf32> {jax.result_info = "result[3]"}) {
  %c = stablehlo.constant dense<1> : tensor<i32>
  %0 = stablehlo.get_dimension_size %arg0, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %1 = stablehlo.get_dimension_size %arg1, dim = 0 : (tensor<?xi32>) -> tensor<i32>
  %2 = stablehlo.compare  GE, %0, %c,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%2, %0) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Expected value >= 1 for dimension variable 'batch'. Using the following polymorphic shapes specifications: args[0].shape = (batch, 2),args[1].shape = (batch,). Obtained dimension variables: 'batch' = {0} from specification 'batch' for dimension args[0].shape[0] (= {0}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()
  %3 = stablehlo.compare  EQ, %1, %0,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%3, %1, %0) {api_version = 2 : i32, error_message = "Input shapes do not match the polymorphic shapes specification. Found inconsistency between dimension size args[1].shape[0] (= {0}) and the specification 'batch' (= {1}). Using the following polymorphic shapes specifications: args[0].shape = (batch, 2),args[1].shape = (batch,). Obtained dimension variables: 'batch' = {1} from specification 'batch' for dimension args[0].shape[0] (= {1}), . Please see https://docs.jax.dev/en/latest/export/shape_poly.html#shape-assertion-errors for more details.", has_side_effect = true} : (tensor<i1>, tensor<i32>, tensor<i32>) -> ()
  %4:4 = call @step._wrapped_jax_export_main(%0, %arg0, %arg1, %arg2, %arg3, %arg4, %arg5) : (tensor<i32>, tensor<?x2xf32>, tensor<?xi32>, tensor<i32>, tensor<3x32xf32>, tensor<33x32xf32>, tensor<33x2xf32>) -> (tensor<i32>, tensor<3x32xf32>, tensor<33x32xf32>, tensor<33x2xf32>)
  return %4#0, %4#1, %4#2, %4#3 : tensor<i32>, tensor<3x32xf32>, tensor<33x32xf32>, tensor<33x2xf32>
}
func.func private @step._wrapped_jax_export_main(%arg0: tensor<i32> {jax.global_constant = "batch"}, %arg1: tensor<?x2xf32>, %arg2: tensor<?xi32>, %arg3: tensor<i32>, %arg4: tensor<3x32xf32>, %arg5: tensor<33x32xf32>, %arg6: tensor<33x2xf32>) -> (tensor<i32> {jax.result_info = "result[0]"}, tensor<3x32xf32> {jax.result_info = "result[1]"}, tensor<33x32xf32> {jax.result_info = "result[2]"}, tensor<33x2xf32> {jax.result_info = "result[3]"}) {
  %cst = stablehlo.constant dense<1.000000e-01> : tensor<f32>
  %c = stablehlo.constant dense<1> : tensor<i32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %c_1 = stablehlo.constant dense<2> : tensor<1xi32>
  %c_2 = stablehlo.constant dense<33> : tensor<i32>
  %cst_3 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %c_4 = stablehlo.constant dense<32> : tensor<1xi32>
  %c_5 = stablehlo.constant dense<3> : tensor<i32>
  %c_6 = stablehlo.constant dense<0> : tensor<i32>
  %c_7 = stablehlo.constant dense<-1> : tensor<i32>
  %0 = stablehlo.slice %arg4 [0:2, 0:32] : (tensor<3x32xf32>) -> tensor<2x32xf32>
  %1 = stablehlo.dot_general %arg1, %0, contracting_dims = [1] x [0] : (tensor<?x2xf32>, tensor<2x32xf32>) -> tensor<?x32xf32>
  %2 = stablehlo.compare  LT, %c_7, %c_6,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %3 = stablehlo.add %c_7, %c_5 : tensor<i32>
  %4 = stablehlo.select %2, %3, %c_7 : tensor<i1>, tensor<i32>
  %5 = stablehlo.dynamic_slice %arg4, %4, %c_6, sizes = [1, 32] : (tensor<3x32xf32>, tensor<i32>, tensor<i32>) -> tensor<1x32xf32>
  %6 = stablehlo.reshape %5 : (tensor<1x32xf32>) -> tensor<32xf32>
  %7 = stablehlo.broadcast_in_dim %6, dims = [1] : (tensor<32xf32>) -> tensor<1x32xf32>
  %8 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %9 = stablehlo.concatenate %8, %c_4, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %10 = stablehlo.dynamic_broadcast_in_dim %7, %9, dims = [0, 1] : (tensor<1x32xf32>, tensor<2xi32>) -> tensor<?x32xf32>
  %11 = stablehlo.add %1, %10 : tensor<?x32xf32>
  %12 = stablehlo.tanh %11 : tensor<?x32xf32>
  %13 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %14 = stablehlo.concatenate %13, %c_4, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %15 = stablehlo.dynamic_broadcast_in_dim %cst_3, %14, dims = [] : (tensor<f32>, tensor<2xi32>) -> tensor<?x32xf32>
  %16 = stablehlo.subtract %15, %12 : tensor<?x32xf32>
  %17 = stablehlo.slice %arg5 [0:32, 0:32] : (tensor<33x32xf32>) -> tensor<32x32xf32>
  %18 = stablehlo.dot_general %12, %17, contracting_dims = [1] x [0] : (tensor<?x32xf32>, tensor<32x32xf32>) -> tensor<?x32xf32>
  %19 = stablehlo.compare  LT, %c_7, %c_6,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %20 = stablehlo.add %c_7, %c_2 : tensor<i32>
  %21 = stablehlo.select %19, %20, %c_7 : tensor<i1>, tensor<i32>
  %22 = stablehlo.dynamic_slice %arg5, %21, %c_6, sizes = [1, 32] : (tensor<33x32xf32>, tensor<i32>, tensor<i32>) -> tensor<1x32xf32>
  %23 = stablehlo.reshape %22 : (tensor<1x32xf32>) -> tensor<32xf32>
  %24 = stablehlo.broadcast_in_dim %23, dims = [1] : (tensor<32xf32>) -> tensor<1x32xf32>
  %25 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %26 = stablehlo.concatenate %25, %c_4, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %27 = stablehlo.dynamic_broadcast_in_dim %24, %26, dims = [0, 1] : (tensor<1x32xf32>, tensor<2xi32>) -> tensor<?x32xf32>
  %28 = stablehlo.add %18, %27 : tensor<?x32xf32>
  %29 = stablehlo.tanh %28 : tensor<?x32xf32>
  %30 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %31 = stablehlo.concatenate %30, %c_4, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %32 = stablehlo.dynamic_broadcast_in_dim %cst_3, %31, dims = [] : (tensor<f32>, tensor<2xi32>) -> tensor<?x32xf32>
  %33 = stablehlo.subtract %32, %29 : tensor<?x32xf32>
  %34 = stablehlo.slice %arg6 [0:32, 0:2] : (tensor<33x2xf32>) -> tensor<32x2xf32>
  %35 = stablehlo.dot_general %29, %34, contracting_dims = [1] x [0] : (tensor<?x32xf32>, tensor<32x2xf32>) -> tensor<?x2xf32>
  %36 = stablehlo.compare  LT, %c_7, %c_6,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %37 = stablehlo.add %c_7, %c_2 : tensor<i32>
  %38 = stablehlo.select %36, %37, %c_7 : tensor<i1>, tensor<i32>
  %39 = stablehlo.dynamic_slice %arg6, %38, %c_6, sizes = [1, 2] : (tensor<33x2xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
  %40 = stablehlo.reshape %39 : (tensor<1x2xf32>) -> tensor<2xf32>
  %41 = stablehlo.broadcast_in_dim %40, dims = [1] : (tensor<2xf32>) -> tensor<1x2xf32>
  %42 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %43 = stablehlo.concatenate %42, %c_1, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %44 = stablehlo.dynamic_broadcast_in_dim %41, %43, dims = [0, 1] : (tensor<1x2xf32>, tensor<2xi32>) -> tensor<?x2xf32>
  %45 = stablehlo.add %35, %44 : tensor<?x2xf32>
  %46:3 = call @step.log_softmax(%arg0, %45) : (tensor<i32>, tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x1xf32>)
  %47 = call @step._one_hot(%arg0, %arg2) : (tensor<i32>, tensor<?xi32>) -> tensor<?x2xf32>
  %48 = stablehlo.multiply %46#0, %47 : tensor<?x2xf32>
  %49 = stablehlo.reduce(%48 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<?x2xf32>, tensor<f32>) -> tensor<?xf32>
  %50 = stablehlo.convert %arg0 : (tensor<i32>) -> tensor<f32>
  %51 = stablehlo.reduce(%49 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<?xf32>, tensor<f32>) -> tensor<f32>
  %52 = stablehlo.divide %51, %50 : tensor<f32>
  %53 = stablehlo.negate %52 : tensor<f32>
  %54 = call @step.argmax(%arg0, %46#0) : (tensor<i32>, tensor<?x2xf32>) -> tensor<?xi32>
  %55 = stablehlo.compare  EQ, %54, %arg2,  SIGNED : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi1>
  %56 = stablehlo.convert %arg0 : (tensor<i32>) -> tensor<f32>
  %57 = stablehlo.convert %55 : (tensor<?xi1>) -> tensor<?xi32>
  %58 = stablehlo.convert %57 : (tensor<?xi32>) -> tensor<?xf32>
  %59 = stablehlo.reduce(%58 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<?xf32>, tensor<f32>) -> tensor<f32>
  %60 = stablehlo.divide %59, %56 : tensor<f32>
  %61 = stablehlo.negate %cst_3 : tensor<f32>
  %62 = stablehlo.divide %61, %50 : tensor<f32>
  %63 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %64 = stablehlo.dynamic_broadcast_in_dim %62, %63, dims = [] : (tensor<f32>, tensor<1xi32>) -> tensor<?xf32>
  %65 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %66 = stablehlo.concatenate %65, %c_1, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %67 = stablehlo.dynamic_broadcast_in_dim %64, %66, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x2xf32>
  %68 = stablehlo.multiply %67, %47 : tensor<?x2xf32>
  %69 = call @step.log_softmax_23(%arg0, %46#1, %46#2, %68) : (tensor<i32>, tensor<?x2xf32>, tensor<?x1xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  %70 = stablehlo.reduce(%69 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<?x2xf32>, tensor<f32>) -> tensor<2xf32>
  %71 = stablehlo.reshape %70 : (tensor<2xf32>) -> tensor<1x2xf32>
  %72 = stablehlo.reduce(%71 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<1x2xf32>, tensor<f32>) -> tensor<2xf32>
  %73 = stablehlo.broadcast_in_dim %72, dims = [1] : (tensor<2xf32>) -> tensor<1x2xf32>
  %74 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<33x2xf32>
  %75 = stablehlo.dynamic_update_slice %74, %73, %38, %c_6 : (tensor<33x2xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<33x2xf32>
  %76 = stablehlo.dot_general %69, %29, contracting_dims = [0] x [0] : (tensor<?x2xf32>, tensor<?x32xf32>) -> tensor<2x32xf32>
  %77 = stablehlo.transpose %76, dims = [1, 0] : (tensor<2x32xf32>) -> tensor<32x2xf32>
  %78 = stablehlo.dot_general %69, %34, contracting_dims = [1] x [1] : (tensor<?x2xf32>, tensor<32x2xf32>) -> tensor<?x32xf32>
  %79 = stablehlo.pad %77, %cst_0, low = [0, 0], high = [1, 0], interior = [0, 0] : (tensor<32x2xf32>, tensor<f32>) -> tensor<33x2xf32>
  %80 = stablehlo.add %75, %79 : tensor<33x2xf32>
  %81 = stablehlo.multiply %78, %33 : tensor<?x32xf32>
  %82 = stablehlo.multiply %81, %29 : tensor<?x32xf32>
  %83 = stablehlo.add %81, %82 : tensor<?x32xf32>
  %84 = stablehlo.reduce(%83 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<?x32xf32>, tensor<f32>) -> tensor<32xf32>
  %85 = stablehlo.reshape %84 : (tensor<32xf32>) -> tensor<1x32xf32>
  %86 = stablehlo.reduce(%85 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<1x32xf32>, tensor<f32>) -> tensor<32xf32>
  %87 = stablehlo.broadcast_in_dim %86, dims = [1] : (tensor<32xf32>) -> tensor<1x32xf32>
  %88 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<33x32xf32>
  %89 = stablehlo.dynamic_update_slice %88, %87, %21, %c_6 : (tensor<33x32xf32>, tensor<1x32xf32>, tensor<i32>, tensor<i32>) -> tensor<33x32xf32>
  %90 = stablehlo.dot_general %83, %12, contracting_dims = [0] x [0] : (tensor<?x32xf32>, tensor<?x32xf32>) -> tensor<32x32xf32>
  %91 = stablehlo.transpose %90, dims = [1, 0] : (tensor<32x32xf32>) -> tensor<32x32xf32>
  %92 = stablehlo.dot_general %83, %17, contracting_dims = [1] x [1] : (tensor<?x32xf32>, tensor<32x32xf32>) -> tensor<?x32xf32>
  %93 = stablehlo.pad %91, %cst_0, low = [0, 0], high = [1, 0], interior = [0, 0] : (tensor<32x32xf32>, tensor<f32>) -> tensor<33x32xf32>
  %94 = stablehlo.add %89, %93 : tensor<33x32xf32>
  %95 = stablehlo.multiply %92, %16 : tensor<?x32xf32>
  %96 = stablehlo.multiply %95, %12 : tensor<?x32xf32>
  %97 = stablehlo.add %95, %96 : tensor<?x32xf32>
  %98 = stablehlo.reduce(%97 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<?x32xf32>, tensor<f32>) -> tensor<32xf32>
  %99 = stablehlo.reshape %98 : (tensor<32xf32>) -> tensor<1x32xf32>
  %100 = stablehlo.reduce(%99 init: %cst_0) applies stablehlo.add across dimensions = [0] : (tensor<1x32xf32>, tensor<f32>) -> tensor<32xf32>
  %101 = stablehlo.broadcast_in_dim %100, dims = [1] : (tensor<32xf32>) -> tensor<1x32xf32>
  %102 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<3x32xf32>
  %103 = stablehlo.dynamic_update_slice %102, %101, %4, %c_6 : (tensor<3x32xf32>, tensor<1x32xf32>, tensor<i32>, tensor<i32>) -> tensor<3x32xf32>
  %104 = stablehlo.dot_general %97, %arg1, contracting_dims = [0] x [0] : (tensor<?x32xf32>, tensor<?x2xf32>) -> tensor<32x2xf32>
  %105 = stablehlo.transpose %104, dims = [1, 0] : (tensor<32x2xf32>) -> tensor<2x32xf32>
  %106 = stablehlo.pad %105, %cst_0, low = [0, 0], high = [1, 0], interior = [0, 0] : (tensor<2x32xf32>, tensor<f32>) -> tensor<3x32xf32>
  %107 = stablehlo.add %103, %106 : tensor<3x32xf32>
  %108 = stablehlo.add %arg3, %c : tensor<i32>
  stablehlo.custom_call @log(%108, %53, %60) {has_side_effect = true, mhlo.backend_config = {}, operand_layouts = [dense<> : tensor<0xindex>, dense<> : tensor<0xindex>, dense<> : tensor<0xindex>], result_layouts = []} : (tensor<i32>, tensor<f32>, tensor<f32>) -> ()
  %109 = stablehlo.add %arg3, %c : tensor<i32>
  %110 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<3x32xf32>
  %111 = stablehlo.multiply %110, %107 : tensor<3x32xf32>
  %112 = stablehlo.subtract %arg4, %111 : tensor<3x32xf32>
  %113 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<33x32xf32>
  %114 = stablehlo.multiply %113, %94 : tensor<33x32xf32>
  %115 = stablehlo.subtract %arg5, %114 : tensor<33x32xf32>
  %116 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<33x2xf32>
  %117 = stablehlo.multiply %116, %80 : tensor<33x2xf32>
  %118 = stablehlo.subtract %arg6, %117 : tensor<33x2xf32>
  return %109, %112, %115, %118 : tensor<i32>, tensor<3x32xf32>, tensor<33x32xf32>, tensor<33x2xf32>
}
func.func private @step.log_softmax(%arg0: tensor<i32> {jax.global_constant = "batch"}, %arg1: tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x1xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %c = stablehlo.constant dense<2> : tensor<1xi32>
  %c_0 = stablehlo.constant dense<1> : tensor<1xi32>
  %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg1 init: %cst_1) applies stablehlo.maximum across dimensions = [1] : (tensor<?x2xf32>, tensor<f32>) -> tensor<?xf32>
  %1 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %2 = stablehlo.dynamic_broadcast_in_dim %cst_1, %1, dims = [] : (tensor<f32>, tensor<1xi32>) -> tensor<?xf32>
  %3 = stablehlo.maximum %2, %0 : tensor<?xf32>
  %4 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %5 = stablehlo.concatenate %4, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %6 = stablehlo.dynamic_broadcast_in_dim %3, %5, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x1xf32>
  %7 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %8 = stablehlo.concatenate %7, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %9 = stablehlo.dynamic_broadcast_in_dim %6, %8, dims = [0, 1] : (tensor<?x1xf32>, tensor<2xi32>) -> tensor<?x2xf32>
  %10 = stablehlo.subtract %arg1, %9 : tensor<?x2xf32>
  %11 = stablehlo.exponential %10 : tensor<?x2xf32>
  %12 = stablehlo.reduce(%11 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<?x2xf32>, tensor<f32>) -> tensor<?xf32>
  %13 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %14 = stablehlo.concatenate %13, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %15 = stablehlo.dynamic_broadcast_in_dim %12, %14, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x1xf32>
  %16 = stablehlo.log %15 : tensor<?x1xf32>
  %17 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %18 = stablehlo.concatenate %17, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %19 = stablehlo.dynamic_broadcast_in_dim %16, %18, dims = [0, 1] : (tensor<?x1xf32>, tensor<2xi32>) -> tensor<?x2xf32>
  %20 = stablehlo.subtract %10, %19 : tensor<?x2xf32>
  return %20, %11, %15 : tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x1xf32>
}
func.func private @step._one_hot(%arg0: tensor<i32> {jax.global_constant = "batch"}, %arg1: tensor<?xi32>) -> tensor<?x2xf32> {
  %c = stablehlo.constant dense<2> : tensor<1xi32>
  %c_0 = stablehlo.constant dense<1> : tensor<1xi32>
  %0 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %1 = stablehlo.concatenate %0, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %2 = stablehlo.dynamic_broadcast_in_dim %arg1, %1, dims = [0] : (tensor<?xi32>, tensor<2xi32>) -> tensor<?x1xi32>
  %3 = stablehlo.iota dim = 1 : tensor<1x2xi32>
  %4 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %5 = stablehlo.concatenate %4, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %6 = stablehlo.dynamic_broadcast_in_dim %2, %5, dims = [0, 1] : (tensor<?x1xi32>, tensor<2xi32>) -> tensor<?x2xi32>
  %7 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %8 = stablehlo.concatenate %7, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %9 = stablehlo.dynamic_broadcast_in_dim %3, %8, dims = [0, 1] : (tensor<1x2xi32>, tensor<2xi32>) -> tensor<?x2xi32>
  %10 = stablehlo.compare  EQ, %6, %9,  SIGNED : (tensor<?x2xi32>, tensor<?x2xi32>) -> tensor<?x2xi1>
  %11 = stablehlo.convert %10 : (tensor<?x2xi1>) -> tensor<?x2xf32>
  return %11 : tensor<?x2xf32>
}
func.func private @step.argmax(%arg0: tensor<i32>, %arg1: tensor<?x2xf32>) -> tensor<?xi32> {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %c_0 = stablehlo.constant dense<2> : tensor<1xi32>
  %0 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %1 = stablehlo.concatenate %0, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %2 = stablehlo.dynamic_iota %1, dim = 1 : (tensor<2xi32>) -> tensor<?x2xi32>
  %3:2 = stablehlo.reduce(%arg1 init: %cst), (%2 init: %c) across dimensions = [1] : (tensor<?x2xf32>, tensor<?x2xi32>, tensor<f32>, tensor<i32>) -> (tensor<?xf32>, tensor<?xi32>)
   reducer(%arg2: tensor<f32>, %arg4: tensor<f32>) (%arg3: tensor<i32>, %arg5: tensor<i32>)  {
    %4 = stablehlo.compare  GT, %arg2, %arg4,  FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %5 = stablehlo.compare  NE, %arg2, %arg2,  FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %6 = stablehlo.or %4, %5 : tensor<i1>
    %7 = stablehlo.compare  EQ, %arg2, %arg4,  FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %8 = stablehlo.compare  LT, %arg3, %arg5,  SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %9 = stablehlo.and %7, %8 : tensor<i1>
    %10 = stablehlo.or %6, %9 : tensor<i1>
    %11 = stablehlo.select %6, %arg2, %arg4 : tensor<i1>, tensor<f32>
    %12 = stablehlo.select %10, %arg3, %arg5 : tensor<i1>, tensor<i32>
    stablehlo.return %11, %12 : tensor<f32>, tensor<i32>
  }
  return %3#1 : tensor<?xi32>
}
func.func private @step.log_softmax_23(%arg0: tensor<i32> {jax.global_constant = "batch"}, %arg1: tensor<?x2xf32>, %arg2: tensor<?x1xf32>, %arg3: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c = stablehlo.constant dense<2> : tensor<1xi32>
  %c_0 = stablehlo.constant dense<1> : tensor<1xi32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.negate %arg3 : tensor<?x2xf32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<?x2xf32>, tensor<f32>) -> tensor<?xf32>
  %2 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %3 = stablehlo.concatenate %2, %c_0, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %4 = stablehlo.dynamic_reshape %1, %3 : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x1xf32>
  %5 = stablehlo.divide %4, %arg2 : tensor<?x1xf32>
  %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<?x1xf32>, tensor<f32>) -> tensor<?xf32>
  %7 = stablehlo.reshape %arg0 : (tensor<i32>) -> tensor<1xi32>
  %8 = stablehlo.concatenate %7, %c, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %9 = stablehlo.dynamic_broadcast_in_dim %6, %8, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x2xf32>
  %10 = stablehlo.multiply %9, %arg1 : tensor<?x2xf32>
  %11 = stablehlo.add %arg3, %10 : tensor<?x2xf32>
  return %11 : tensor<?x2xf32>
}
