// Package canon holds the canonicalisation rules of the tensor IR: constant folding and algebraic identities that look only
// at a value and its arguments. They run inside an hlo.Builder, so front ends and passes see their own output already folded.
// Rewrites that must know a value's users are passes.
package canon

import "github.com/tenon/tenon/internal/ir/hlo"

// Rule applies the first local rule that matches. None of them changes a result, except where it says so.
func Rule(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if v.Op == hlo.Complex {
		return nil // in a legalised function it must stay the last step before the boundary
	}
	for _, rules := range [][]hlo.Rule{firstRules, rulesByOp[v.Op], lastRules} {
		for _, rule := range rules {
			if simpler := rule(b, v); simpler != nil {
				return simpler
			}
		}
	}
	return nil
}

var (
	firstRules = []hlo.Rule{foldEmpty, foldSizes, foldViewOfSplat, foldConstant}
	lastRules  = []hlo.Rule{sinkBroadcasts}
	rulesByOp  = map[hlo.Op][]hlo.Rule{
		hlo.Const:     {foldUniformConstant},
		hlo.Broadcast: {mergeBroadcasts, squeezeBroadcast},
		hlo.Transpose: {mergeTransposes, transposeAsReshape, widenWeightsLast},
		hlo.Reshape:   {mergeReshapes, widenWeightsLast},
		hlo.Slice:     {dropWholeSlice, mergeSlices, sliceOnePart, widenWeightsLast},
		hlo.Pad:       {dropNoPadding, mergePads},
		hlo.Concat:    {flattenConcat, groupConcat},
		hlo.Gather:    {gatherAsSlice, widenWeightsLast},
		hlo.Update:    {dropWholeUpdate},
		hlo.Reduce:    {dropUnitReduce},
		hlo.Dot:       {oneHotAsGather, multiplyIntegers},
		hlo.Convert:   {mergeConverts, convertBeforeWindow, quantiseEarly},
		hlo.Neg:       {cancelInvolution},
		hlo.Not:       {cancelInvolution},
		hlo.Add:       {dropIdentity},
		hlo.Sub:       {dropIdentity},
		hlo.Mul:       {dropIdentity},
		hlo.Div:       {dropIdentity, divideByPowerOfTwo},
		hlo.Max:       {dropIdentity},
		hlo.Min:       {dropIdentity},
		hlo.And:       {dropIdentity},
		hlo.Or:        {dropIdentity},
		hlo.Pow:       {expandPower},
		hlo.Select:    {foldSelect, recogniseErfc, mergeErfc},
	}
)
