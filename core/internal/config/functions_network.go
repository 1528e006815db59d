package config

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

func prefixArg(args []cty.Value) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(args[0].AsString())
	if err != nil {
		return prefix, function.NewArgErrorf(0, `%q is not a prefix such as "10.0.0.0/16"`, args[0].AsString())
	}
	return prefix.Masked(), nil
}

func wholeArg(args []cty.Value, i int) (*big.Int, error) {
	number := args[i].AsBigFloat()
	if checkNumber(number) != nil || !number.IsInt() {
		return nil, function.NewArgErrorf(i, "must be a whole number")
	}
	whole, _ := number.Int(nil)
	return whole, nil
}

// nthBlock returns the first address of the nth of a prefix's 2^bits equal parts.
func nthBlock(prefix netip.Prefix, bits int, n *big.Int) (netip.Addr, error) {
	if n.Sign() < 0 || n.BitLen() > bits {
		return netip.Addr{}, fmt.Errorf("the number does not fit in %d bits of %s", bits, prefix)
	}
	base := prefix.Addr().AsSlice()
	offset := new(big.Int).Lsh(n, uint(prefix.Addr().BitLen()-prefix.Bits()-bits))
	address, _ := netip.AddrFromSlice(offset.Add(offset, new(big.Int).SetBytes(base)).FillBytes(base))
	return address, nil
}

// cidrHost counts a negative host number back from the end.
func cidrHost(args []cty.Value) (cty.Value, error) {
	prefix, prefixErr := prefixArg(args)
	host, hostErr := wholeArg(args, 1)
	if err := cmp.Or(prefixErr, hostErr); err != nil {
		return cty.NilVal, err
	}
	bits := prefix.Addr().BitLen() - prefix.Bits()
	if host.Sign() < 0 {
		host.Add(host, new(big.Int).Lsh(big.NewInt(1), uint(bits)))
	}
	address, err := nthBlock(prefix, bits, host)
	return cty.StringVal(address.String()), err
}

func cidrSubnet(args []cty.Value) (cty.Value, error) {
	prefix, prefixErr := prefixArg(args)
	newBits, bitsErr := wholeArg(args, 1)
	number, numberErr := wholeArg(args, 2)
	if err := cmp.Or(prefixErr, bitsErr, numberErr); err != nil {
		return cty.NilVal, err
	}
	if room := prefix.Addr().BitLen() - prefix.Bits(); newBits.Sign() < 0 || newBits.Cmp(big.NewInt(int64(room))) > 0 {
		return cty.NilVal, function.NewArgErrorf(1, "%s can be extended by 0 to %d bits", prefix, room)
	}
	bits := int(newBits.Int64())
	address, err := nthBlock(prefix, bits, number)
	return cty.StringVal(netip.PrefixFrom(address, prefix.Bits()+bits).String()), err
}

func cidrNetmask(args []cty.Value) (cty.Value, error) {
	prefix, err := prefixArg(args)
	if err != nil {
		return cty.NilVal, err
	}
	if !prefix.Addr().Is4() {
		return cty.NilVal, errors.New("only IPv4 has netmasks")
	}
	return cty.StringVal(net.IP(net.CIDRMask(prefix.Bits(), 32)).String()), nil
}
