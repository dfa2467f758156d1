# The part of Node Feature Discovery's two kinds that reachwire writes. The
# server prunes any other field, so a misspelt one makes the apply never settle.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeatures.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  scope: Namespaced
  names: {kind: NodeFeature, plural: nodefeatures}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                labels: &strings {type: object, additionalProperties: {type: string}}
                features:
                  type: object
                  properties:
                    attributes:
                      type: object
                      additionalProperties: {type: object, required: [elements], properties: {elements: *strings}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturegroups.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  scope: Namespaced
  names: {kind: NodeFeatureGroup, plural: nodefeaturegroups}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [featureGroupRules]
              properties:
                featureGroupRules:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      matchFeatures:
                        type: array
                        items:
                          type: object
                          required: [feature]
                          properties:
                            feature: {type: string}
                            matchExpressions:
                              type: object
                              additionalProperties:
                                type: object
                                required: [op]
                                properties:
                                  op: {type: string, enum: [In]}
                                  value: {type: array, items: {type: string}}
