package aws

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
)

// pricingRegion is one of the three that have the Price List API. Each has the prices of all regions.
// https://docs.aws.amazon.com/awsaccountbilling/latest/aboutv2/using-price-list-query-api.html
const pricingRegion = "us-east-1"

// A product is what decides an on-demand instance's price within a region.
type product struct{ instanceType, operation string }

func (i *inspector) hourlyPrice(ctx context.Context, instances []cloud.Instance) (float64, error) {
	counts, err := countProducts(i.cluster.Region, instances)
	if err != nil {
		return 0, err
	}
	cfg, err := i.cloud.Config(ctx, pricingRegion)
	if err != nil {
		return 0, err
	}
	var total float64
	for p, count := range counts {
		price, err := p.price(ctx, pricing.NewFromConfig(cfg), i.cluster.Region)
		if err != nil {
			return 0, err
		}
		total += price * float64(count)
	}
	return total, nil
}

// countProducts fails if the region's on-demand prices do not apply to every instance.
func countProducts(region string, instances []cloud.Instance) (map[product]int, error) {
	counts := map[product]int{}
	for _, x := range instances {
		switch {
		case !x.OnDemand:
			return nil, fmt.Errorf("%s is not an on-demand instance on shared hardware", x.ID)
		case len(x.Zone) != len(region)+1: // A local zone, such as us-west-2-lax-1a, has its own prices.
			return nil, fmt.Errorf("%s is not in one of the region's own zones", x.ID)
		case x.BillingCode == "":
			return nil, fmt.Errorf("EC2 does not say how %s is billed", x.ID)
		}
		counts[product{x.Type, x.BillingCode}]++
	}
	return counts, nil
}

func (p product) price(ctx context.Context, client *pricing.Client, region string) (float64, error) {
	input := &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2"), FormatVersion: aws.String("aws_v1")}
	for field, value := range map[string]string{
		"regionCode": region, "instanceType": p.instanceType, "operation": p.operation,
		// These leave out dedicated hosts, capacity reservations and capacity blocks.
		"tenancy": "Shared", "capacitystatus": "Used", "marketoption": "OnDemand",
	} {
		input.Filters = append(input.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value})
	}
	documents, err := allPages(ctx, pricing.NewGetProductsPaginator(client, input), func(page *pricing.GetProductsOutput) []string { return page.PriceList })
	if IsDenied(err) {
		return 0, fmt.Errorf("the credentials lack pricing:GetProducts (%s)", ErrorCode(err))
	}
	var price float64
	if err == nil {
		price, err = onlyHourlyPrice(documents)
	}
	if err != nil {
		return 0, fmt.Errorf("reading the price of %s in %s: %w", p.instanceType, region, err)
	}
	return price, nil
}

// onlyHourlyPrice fails unless the products agree on one price. The Price List has 0 for what is not on sale.
func onlyHourlyPrice(documents []string) (float64, error) {
	var prices []float64
	for _, document := range documents {
		var offer struct {
			Terms struct {
				OnDemand map[string]struct {
					PriceDimensions map[string]struct {
						Unit         string
						PricePerUnit struct{ USD string }
					}
				}
			}
		}
		if err := json.Unmarshal([]byte(document), &offer); err != nil {
			return 0, fmt.Errorf("decoding the Price List: %w", err)
		}
		for _, term := range offer.Terms.OnDemand {
			for _, rate := range term.PriceDimensions {
				price, err := strconv.ParseFloat(rate.PricePerUnit.USD, 64)
				if err == nil && rate.Unit == "Hrs" && price > 0 && !slices.Contains(prices, price) {
					prices = append(prices, price)
				}
			}
		}
	}
	if len(prices) != 1 {
		return 0, fmt.Errorf("the Price List has %d hourly prices for it", len(prices))
	}
	return prices[0], nil
}
