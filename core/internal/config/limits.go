package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Limits on text. HCL's parser recurses without bound, and Go cannot recover from a full stack, so
// these are checked before it runs.
const (
	maxFileBytes = 4 << 20
	// maxSourceBytes bounds the configuration and variable files together.
	maxSourceBytes = 32 << 20
	maxNesting     = 100
	// maxOperators bounds a run such as !!!a or a+b+c, which nests without brackets.
	maxOperators = 1000
	// maxDigits bounds a number as written.
	maxDigits = 400
)

var (
	errTooDeep     = fmt.Errorf("nesting is limited to %d levels", maxNesting)
	errNumberRange = errors.New("a number must be zero, or between 1e-300 and 1e300 in size")
)

// checkNumber refuses numbers whose decimal form would take hours to write out.
func checkNumber(number *big.Float) error {
	const maxBinaryExponent = 1000
	if exponent := number.MantExp(nil); number.IsInf() || exponent > maxBinaryExponent || exponent < -maxBinaryExponent {
		return errNumberRange
	}
	return nil
}

func checkNumberText(text string) error {
	if len(text) > maxDigits {
		return fmt.Errorf("a number is limited to %d characters", maxDigits)
	}
	if number, _, err := big.ParseFloat(text, 10, 64, big.ToNearestEven); err == nil {
		return checkNumber(number)
	}
	return nil // Whoever needs it as a number reports that it is none.
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

var operators = []hclsyntax.TokenType{
	hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
	hclsyntax.TokenPercent, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
	hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq,
	hclsyntax.TokenQuestion, hclsyntax.TokenOBrack,
}

// bracket is an open bracket, or the top of the file.
type bracket struct {
	closer hclsyntax.TokenType
	// byLine is set where a newline ends an expression, as a comma does everywhere.
	byLine bool
	// operators counts those of the present expression, and directives its open %{if} and %{for}.
	operators, directives int
}

// checkTokens holds native syntax to the limits.
func checkTokens(tokens hclsyntax.Tokens) hcl.Diagnostics {
	open := []bracket{{byLine: true}}
	directives := 0
	var previous hclsyntax.TokenType
	for _, token := range tokens {
		inner := &open[len(open)-1]
		if slices.Contains(operators, token.Type) {
			inner.operators++
		}
		var err error
		switch closer, opens := closers[token.Type]; {
		case inner.operators > maxOperators:
			err = fmt.Errorf("an expression is limited to %d operators in a row", maxOperators)
		case opens:
			open = append(open, bracket{closer: closer, byLine: token.Type == hclsyntax.TokenOBrace})
		case token.Type == inner.closer && len(open) > 1:
			directives -= inner.directives
			open = open[:len(open)-1]
		case token.Type == hclsyntax.TokenComma:
			inner.operators = 0
		case token.Type == hclsyntax.TokenNewline, token.Type == hclsyntax.TokenComment:
			if inner.byLine && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				inner.operators = 0
			}
			continue
		case token.Type == hclsyntax.TokenNumberLit:
			err = checkNumberText(string(token.Bytes))
		case previous == hclsyntax.TokenOBrace && string(token.Bytes) == "for":
			inner.byLine = false
		case previous == hclsyntax.TokenTemplateControl:
			directives += open[len(open)-2].direct(string(token.Bytes))
		}
		if len(open)-1+directives > maxNesting {
			err = errTooDeep
		}
		if err != nil {
			return overLimit(token.Range, err)
		}
		previous = token.Type
	}
	return checkLiterals(tokens)
}

// checkLiterals bounds the parser's work on text, which comes in pieces: a line, or what is between two $ or %.
// To join each piece to those before it, the parser copies them, and moves up all the later ones.
func checkLiterals(tokens hclsyntax.Tokens) hcl.Diagnostics {
	const maxCopied, bytesPerPiece = 32 << 30, 16
	type text struct{ joins, run int64 }
	var copied int64
	open := []text{{}}
	for _, token := range tokens {
		inner, run := &open[len(open)-1], int64(0)
		switch token.Type {
		case hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			open = append(open, text{})
			continue
		case hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			open = open[:max(len(open)-1, 1)]
			continue
		case hclsyntax.TokenStringLit, hclsyntax.TokenQuotedLit:
			if run = inner.run + int64(len(token.Bytes)); inner.run > 0 {
				inner.joins++
				copied += run
			}
			fallthrough
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			copied += bytesPerPiece * inner.joins
		default:
		}
		if inner.run = run; copied > maxCopied {
			return overLimit(token.Range, errors.New("a heredoc or template file is limited to about 30,000 lines; read long text with file()"))
		}
	}
	return nil
}

// direct follows a template directive, and returns the change in depth.
func (b *bracket) direct(keyword string) (change int) {
	switch keyword {
	case "if", "for":
		change = 1
	case "endif", "endfor":
		change = -min(b.directives, 1)
	}
	b.directives += change
	return change
}

// checkJSON holds JSON to the limits. Text that is not JSON cannot be measured, so that fails too.
func checkJSON(text []byte) (offset int, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; err == nil; {
		var token json.Token
		token, err = decoder.Token()
		switch token {
		case json.Delim('['), json.Delim('{'):
			if depth++; depth > maxNesting {
				err = errTooDeep
			}
		case json.Delim(']'), json.Delim('}'):
			depth--
		}
		if number, ok := token.(json.Number); ok {
			err = checkNumberText(number.String())
		}
	}
	if errors.Is(err, io.EOF) {
		return 0, nil
	}
	return int(decoder.InputOffset()), err
}

func overLimit(at hcl.Range, err error) hcl.Diagnostics {
	return errorAt(at, "Limit exceeded", "%s", sentence(err))
}
